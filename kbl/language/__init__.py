"""The kbl language: parsing, name resolution, checks, printing and formatting."""
