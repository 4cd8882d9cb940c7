"""Sequential covering, shared by AQ and the extension-matrix learners, and the bitsets that it works on."""
