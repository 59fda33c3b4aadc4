"""Enrolment."""

from typing import Annotated, Any

from fastapi import APIRouter, Response

from graphstore import parse_assignments

from ..confinement import require_unchanged_where
from ..dependencies import Context
from ..refusals import require_scope
from ..request_schemas import MULTIPART_FORM, EnrolRequest
from ..response_schemas import EnrolResponse

router = APIRouter(tags=["Enrolment"])


@router.post(
    "/enrol",
    operation_id="enrol_enrol_post",
    status_code=201,
    response_model=EnrolResponse,
    responses={200: {"model": EnrolResponse, "description": "Skipped"}},
)
async def enrol_images(
    form: Annotated[EnrolRequest, MULTIPART_FORM], context: Context, response: Response
) -> dict[str, Any]:
    """Enrol one person's images, all or nothing. The response follows the commit, and a repeat adds nothing.

    An unusable image gets 422, and a label that conflicts with the store gets 409.
    """
    if form.force:
        require_scope(context.key, ["admin"], ["force"])
    attributes = parse_assignments(form.attribute)
    require_unchanged_where(context.key, attributes, "attribute")
    outcomes = await context.run_in_pool(
        lambda: context.store.enrol(
            form.read_images(),
            subject=form.subject,
            hand=form.hand,
            session=form.session,
            sample=form.sample,
            kind=form.kind,
            force=form.force,
            attributes=attributes,
            replace=form.replace,
            where=context.key.where,
        )
    )
    for outcome in outcomes:
        context.service.metrics.enrolments.labels(outcome.status).inc()
    if all(outcome.status == "skipped" for outcome in outcomes):
        response.status_code = 200
    rows = [outcome.to_dict() for outcome in outcomes]
    return {**rows[0], "outcomes": rows}
