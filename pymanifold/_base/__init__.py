"""What every part uses: the cloud, the estimator base, storage, limits and plots."""
