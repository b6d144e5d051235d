"""The networks, their shared layers and their ImageNet weights."""
