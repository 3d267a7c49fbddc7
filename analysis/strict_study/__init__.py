"""What strict zone spread costs and buys."""
