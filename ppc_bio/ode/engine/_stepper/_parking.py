"""Keep the lanes full, although one step serves only the jobs that want the same method.

A job that wants the other method is parked, and a parked or a new one takes its lane. `parked`
and `parked_stiff` have a bit for each parking place.
"""

from .._layout import LANES, PARKING_PLACES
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
    vacancies = PARKING_PLACES - count_members(work.parked) if work.next_job < work.n_jobs else 0
    stiff = count_members(members(work.running & work.stiff)) + count_members(work.parked_stiff)
    # A new job starts with the explicit method.
    explicit = count_members(members(work.running)) + count_members(work.parked) - stiff + vacancies
    now, rival = (stiff, explicit) if work.stepping_stiff else (explicit, stiff)
    if now < LANES and now < rival:
        work.stepping_stiff = 1 - work.stepping_stiff

    others, full = members(~ready_lanes(work)), True
    while others:
        wanted = work.parked_stiff if work.stepping_stiff else work.parked & ~work.parked_stiff
        if not wanted:
            if work.stepping_stiff or not vacancies:
                break
            wanted, vacancies, full = ~work.parked, vacancies - 1, False
        _exchange(work, first_member(others), first_member(wanted))
        others &= others - 1
    return full


@compiled
def _exchange(work: Work, k: int, place: int) -> None:
    lane, bit = lane_of(work, k), 1 << place
    vacant = not work.parked & bit
    work.parked = work.parked | bit if lane.running else work.parked & ~bit
    stiff = lane.running & lane.stiff
    work.parked_stiff = work.parked_stiff | bit if stiff else work.parked_stiff & ~bit
    own, stored = lane.moving, lane_of(work, place % LANES).parking + place // LANES * work.n_moving
    for row in range(work.n_moving):
        own[row], stored[row] = stored[row], own[row]
    if vacant:
        lane.busy = lane.running = False
