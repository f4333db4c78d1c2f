from endpoints.models.approval import Approval
from endpoints.models.endpoint import Endpoint, MaskingRule, ToolSwitch
from endpoints.models.token import AccessToken

__all__ = ["AccessToken", "Approval", "Endpoint", "MaskingRule", "ToolSwitch"]
