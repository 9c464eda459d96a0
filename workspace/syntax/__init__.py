"""What is defined where in a source file or a document. Code search and compression share it."""
