"""Write the two-part message to a real file, read every value back, and compare the file's length with the claim."""
