"""The commands with which a user sees and changes what is remembered."""
