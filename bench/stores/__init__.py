"""Storage servers that hold a race's input and output."""
