"""One vector for each word, whatever its context: trained here, read from a file, or a model's input table."""
