"""`lexical_irt`: vocabulary size, growth, skills and memory in one model. docs/lexical-irt.md derives it."""
