from django import template

from kafkamcp.site import navigation

register = template.Library()
register.simple_tag(navigation.links, name="navigation_links")
