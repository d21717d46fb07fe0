"""Ordinary prose: the default prompt of a fit, and the baseline of a watch list. Model-written."""

ORDINARY = (
    "After the rain had stopped, the children walked along the river to the old mill, where their uncle was "
    "repairing a wooden boat for the summer.",
    "The committee met on Tuesday to discuss next year's budget, and most members agreed that the library "
    "should receive more money than it did last time.",
    "When water is heated, its molecules move faster and spread apart, which is why warm currents rise to "
    "the surface while colder ones sink towards the bottom.",
    "She opened a small restaurant near the station in 1998, and within ten years it had become one of the "
    "best known places to eat in the city.",
    "To install the program, download the archive, unpack it into an empty folder and run the setup script, "
    "which will ask where the files should be kept.",
    "The visiting team scored twice in the second half, but a late header from the captain earned a draw and "
    "kept the club in third place for another week.",
    "Thank you for your message. We have received your order and will send it tomorrow morning, so the "
    "parcel should arrive by the end of the week.",
    "Historians still disagree about why the empire declined, although most of them point to heavy taxes, "
    "poor harvests and a long series of costly wars on the border.",
)

UNFITTED = ORDINARY[4:]

FITTED = (
    "The first public clocks had no faces. They stood in church towers and rang a bell at each hour, so that "
    "monks knew when to pray and merchants knew when the market would close. A keeper climbed the stairs "
    "twice a day to raise the stone weights, and he corrected the mechanism against a sundial, because it "
    "could lose half an hour between morning and night. Accuracy improved greatly after the pendulum was "
    "introduced in 1656. Within a century, wealthy families owned clocks of their own, and sailors were "
    "using them to find their position at sea. Today most people read the time from a phone, which receives "
    "it from a satellite.",
)
"""A passage that fills a prompt's 128 tokens. J sums over later positions, and a sentence has too few."""

EXCHANGES = (
    ("How long should I boil an egg?", "About seven minutes gives a firm white and a soft yolk."),
    ("Write a line of Python that adds two numbers.", "total = first + second"),
    ("Please move my meeting to Friday at 3.", "Done. The meeting is now on Friday at 3 in the afternoon."),
    (
        "Why is the sky blue?",
        "Air scatters blue light more strongly than red light, so it reaches us from all sides.",
    ),
)
"""Requests and replies, so that the baseline also has the tokens of a chat template."""
