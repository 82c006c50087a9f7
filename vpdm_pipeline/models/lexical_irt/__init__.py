"""`lexical_irt`: a hierarchical item response model of vocabulary size, skills, words and practice."""
