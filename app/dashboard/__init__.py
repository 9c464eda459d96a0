"""The local web page for seeing and fixing what is remembered."""
