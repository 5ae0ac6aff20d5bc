"""One small reader for each file format. Each turns a raw record into a Pair or a Document."""
