"""The spectrum of I - W, the operator D_eps and its limits, and the domains that they live on."""
