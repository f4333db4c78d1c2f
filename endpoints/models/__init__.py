from endpoints.models.approval import Approval
from endpoints.models.endpoint import ClusterLimits, Endpoint, MaskingRule, ToolSwitch
from endpoints.models.sent_record import SentRecord
from endpoints.models.token import AccessToken

__all__ = [
    "AccessToken",
    "Approval",
    "ClusterLimits",
    "Endpoint",
    "MaskingRule",
    "SentRecord",
    "ToolSwitch",
]
