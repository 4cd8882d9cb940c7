"""The search for a short, accurate decision list, optimised as a whole over example bitsets."""
