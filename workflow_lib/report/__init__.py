"""Tables, figures and the report page, made only from rows and arrays on disk."""
