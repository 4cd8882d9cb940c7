"""The data model: immutable values that compare by content, print as the language and do no I/O.

A new model type subclasses `custom_models.Model` in its learner's package, and needs no change here.
"""
