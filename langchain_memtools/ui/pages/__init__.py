"""One module for each part of the inspector. A page is a function from a `Visit` to a response."""
