"""Overview: where each suite stands."""

from pages.parts import frame, markup
from pages.parts.connection import current_store
from slicewatch.reports.overview import standings
from slicewatch.store import judges

found = standings(current_store())
if not found:
    frame.no_suites()
for position, standing in enumerate(found):
    markup.show_linked("overview.standing", key=str(position), each=standing)
markup.show_linked("overview.alerts", found=judges.open_alerts(current_store()))
