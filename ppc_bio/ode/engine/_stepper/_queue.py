"""Keep the lanes full, although one step serves only the jobs that want the same method.

A job that wants the other method is queued, and a queued or a new one takes its lane. `queued`
and `queued_stiff` have a bit for each place in the queue.
"""

from .._workspace import LANES, QUEUE_PLACES
from ._lanes import Mask, count_members, first_member, members
from ._linking import compiled
from ._work import Work, lane_of


@compiled
def ready_lanes(work: Work) -> Mask:
    """The lanes that want the method in use."""
    return work.running & (work.stiff if work.stepping_stiff else ~work.stiff)


@compiled
def fill_lanes(work: Work) -> bool:
    """Choose the method and bring in the jobs that want it. False if lanes await new jobs."""
    if count_members(members(ready_lanes(work))) == LANES:
        return True
    vacancies = QUEUE_PLACES - count_members(work.queued) if work.next_job < work.n_jobs else 0
    stiff = count_members(members(work.running & work.stiff)) + count_members(work.queued_stiff)
    # A new job starts with the explicit method.
    explicit = count_members(members(work.running)) + count_members(work.queued) - stiff + vacancies
    now, rival = (stiff, explicit) if work.stepping_stiff else (explicit, stiff)
    if now < LANES and now < rival:
        work.stepping_stiff = 1 - work.stepping_stiff

    others, full = members(~ready_lanes(work)), True
    while others:
        wanted = work.queued_stiff if work.stepping_stiff else work.queued & ~work.queued_stiff
        if not wanted:
            if work.stepping_stiff or not vacancies:
                break
            wanted, vacancies, full = ~work.queued, vacancies - 1, False
        _exchange(work, first_member(others), first_member(wanted))
        others &= others - 1
    return full


@compiled
def _exchange(work: Work, k: int, place: int) -> None:
    lane, bit = lane_of(work, k), 1 << place
    vacant = not work.queued & bit
    work.queued = work.queued | bit if lane.running else work.queued & ~bit
    stiff = lane.running & lane.stiff
    work.queued_stiff = work.queued_stiff | bit if stiff else work.queued_stiff & ~bit
    own, stored = lane.moving, lane_of(work, place % LANES).queue + place // LANES * work.n_moving
    for row in range(work.first_moving, work.n_moving):
        own[row], stored[row] = stored[row], own[row]
    if vacant:
        lane.busy = lane.running = False
