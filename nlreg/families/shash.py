"""The sinh-arcsinh family."""
