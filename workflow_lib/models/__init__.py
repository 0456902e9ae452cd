"""VAEs as compositions of networks, a prior and a likelihood, and their one trainer."""
