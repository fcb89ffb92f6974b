"""Write a program as source code. There is one module for each language."""
