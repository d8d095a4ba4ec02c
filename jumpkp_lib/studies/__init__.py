"""The measurements that the notebooks run."""
