"""Feedback on one image."""

from typing import Annotated, Any

from fastapi import APIRouter

from graphstore import assess

from ..dependencies import Context
from ..request_schemas import MULTIPART_FORM, AssessRequest
from ..response_schemas import AssessmentResponse

router = APIRouter(tags=["Search"])


@router.post("/assess", response_model=AssessmentResponse)
async def assess_image(form: Annotated[AssessRequest, MULTIPART_FORM], context: Context) -> dict[str, Any]:
    """Return an image's quality, outline and advice codes, even if it is unusable. It reads no gallery."""
    assessment = await context.run_in_pool(
        lambda: assess(form.image.file.read(), form.kind, context.store.profile.name)
    )
    return assessment.to_dict()
