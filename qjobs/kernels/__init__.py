"""From counts to a kernel matrix. Nothing here can reach a simulator."""
