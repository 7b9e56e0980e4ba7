"""From a system's PyTensor graphs to vector machine code, with the tables that go with it."""
