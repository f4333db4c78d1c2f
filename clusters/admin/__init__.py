from clusters.admin.cluster import ClusterAdmin

__all__ = ["ClusterAdmin"]
