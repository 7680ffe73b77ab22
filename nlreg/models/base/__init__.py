"""What every model shares: the public Model, the Fitted protocol, and functions of a fit."""
