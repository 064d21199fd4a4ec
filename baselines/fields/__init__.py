"""What every model of surface fields shares: its inputs, its data, and its saved form."""
