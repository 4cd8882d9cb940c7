"""`relations=true`: attributes that follow keys from the examples into tables of facts."""
