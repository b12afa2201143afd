"""Small synthetic capture files, and the code that generates them."""
