from pydantic import ConfigDict
from pydantic.alias_generators import to_camel

from tools.shapes import Output


class CamelOutput(Output):
    """The lag tools keep the field names of Klag, the lag exporter."""

    model_config = ConfigDict(alias_generator=to_camel)
