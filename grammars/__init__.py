"""The Lark grammar: the only definition of the language's syntax."""
