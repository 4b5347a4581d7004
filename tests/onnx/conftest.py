import pytest
from runtime import why_no_gpu


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and why_no_gpu():
        pytest.skip(why_no_gpu())
    return request.param


@pytest.fixture(scope="session", params=["reference", "cpu", "cuda"])
def any_device(request):
    if request.param == "cuda" and why_no_gpu():
        pytest.skip(why_no_gpu())
    return request.param
