"""A Django view that asks the bot.

Copy this into an app of your project, and include its `urlpatterns`. It needs the session and auth middleware.
"""

from django.http import HttpRequest, JsonResponse
from django.urls import path

from bot import SupportBot

bot = SupportBot()


def ask(request: HttpRequest) -> JsonResponse:
    if not request.session.session_key:  # Django gives a visitor none until the session is saved.
        request.session["chat"] = True
        request.session.save()
    answer = bot.ask(request.POST["question"], request.user.pk, request.session.session_key)
    return JsonResponse({"text": answer.text})


urlpatterns = [path("ask", ask)]
