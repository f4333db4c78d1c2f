from django.urls import path

from clusters.lag import views

app_name = "lag"
# A group id may hold any character, so it travels in the query.
urlpatterns = [
    path("", views.index, name="index"),
    path("group/", views.group, name="group"),
]
