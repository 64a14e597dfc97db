"""The neural networks. They know shapes, never tables."""
