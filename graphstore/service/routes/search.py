"""Identification and verification, and the part of the answer that each key receives."""

import base64
import io
from functools import partial
from typing import Annotated

from fastapi import APIRouter

from graphstore import Answer, Key, Mcs, plot_comparison

from ..confinement import combine_where
from ..dependencies import Context
from ..refusals import require_scope
from ..request_schemas import (
    DEFAULT_CANDIDATE_COUNT,
    MULTIPART_FORM,
    IdentifyRequest,
    SearchRequest,
    VerifyRequest,
)
from ..response_schemas import AssessmentResponse, DecisionResponse, Palm, ScoredDecisionResponse

# Each of these would reveal a score, directly or by bisection.
ADMIN_ONLY_FIELDS = ("top", "fpir", "fmr", "exhaustive", "picture")

SearchResponse = ScoredDecisionResponse | DecisionResponse

router = APIRouter(tags=["Search"])


@router.post("/identify", operation_id="identify_identify_post")
async def identify_images(
    form: Annotated[IdentifyRequest, MULTIPART_FORM], context: Context
) -> SearchResponse:
    """Identify the palm in an image (1:N)."""
    _authorise_fields(form, context.key)
    where = combine_where(context.key, form.where)

    def run_search() -> SearchResponse:
        answer = context.store.identify(
            form.read_images(),
            top=form.top or DEFAULT_CANDIDATE_COUNT,
            prefetch=context.key.has_scope("admin"),  # only its response has measures
            fpir=context.service.settings.fpir if form.fpir is None else form.fpir,
            exhaustive=bool(form.exhaustive),
            kind=form.kind,
            where=where,
        )
        return _create_response(answer, form, context.key)

    response = await context.run_in_pool(run_search)
    context.service.metrics.decisions.labels("identify", response.decision).inc()
    return response


@router.post("/verify", operation_id="verify_verify_post")
async def verify_images(form: Annotated[VerifyRequest, MULTIPART_FORM], context: Context) -> SearchResponse:
    """Decide whether an image shows a subject's palm (1:1).

    For a subject who is not enrolled, a key with `admin` gets 404. Any other key gets `no_match`, and 429
    after repeated failures for one subject.
    """
    _authorise_fields(form, context.key)
    is_admin = context.key.has_scope("admin")

    def run_search() -> SearchResponse:
        answer = context.store.verify(
            form.read_images(),
            subject=form.subject,
            hand=form.hand,
            fmr=context.service.settings.fmr if form.fmr is None else form.fmr,
            kind=form.kind,
            conceal_enrolment=not is_admin,
            where=context.key.where,
        )
        return _create_response(answer, form, context.key)

    verify = partial(context.run_in_pool, run_search)
    if is_admin:  # it can set any `fmr`, so a throttle would protect nothing
        response = await verify()
    else:
        response = await context.service.throttle.run_attempt(form.subject, context.key.where, verify)
    context.service.metrics.decisions.labels("verify", response.decision).inc()
    return response


def _authorise_fields(form: SearchRequest, key: Key) -> None:
    if admin_fields := [name for name in ADMIN_ONLY_FIELDS if getattr(form, name, None) is not None]:
        require_scope(key, ["admin"], admin_fields)


def _create_response(answer: Answer, form: SearchRequest, key: Key) -> SearchResponse:
    match = Palm(subject=answer.match.subject, hand=answer.match.hand) if answer.match else None
    if not key.has_scope("admin"):
        is_rejected = answer.decision == "rejected"  # any other reason tells of the gallery or the scores
        return DecisionResponse(
            decision=answer.decision,
            match=match,
            reason=answer.reason if is_rejected else None,
            code=answer.code if is_rejected else None,
            assessments=[AssessmentResponse(**assessment.to_dict()) for assessment in answer.assessments],
        )
    picture = _render_data_url(answer.candidates[0].mcs) if form.picture and answer.candidates else None
    return ScoredDecisionResponse(**answer.to_dict(), match=match, picture=picture)


def _render_data_url(mcs: Mcs) -> str:
    png = io.BytesIO()
    plot_comparison(mcs).savefig(png, format="png")
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
