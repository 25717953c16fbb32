"""What the tests and benchmarks run on: real servers, scripted models and strict providers. Not shipped."""
