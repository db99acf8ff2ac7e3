"""What the LLE matrix tends to: D_eps, its eps -> 0 limit, and the n -> infinity operator."""
