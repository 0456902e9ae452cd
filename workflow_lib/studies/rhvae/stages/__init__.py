"""One `main` a rule: read inputs, call the library, write outputs."""
