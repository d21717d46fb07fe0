"""The prompts of the probes. Model-written. A probe leaves out any word that is not a single token."""

from typing import NamedTuple


class Country(NamedTuple):
    name: str
    capital: str
    language: str
    continent: str
    clue: str = ""


COUNTRIES = (
    Country("Sweden", "Stockholm", "Swedish", "Europe", "IKEA"),
    Country("Korea", "Seoul", "Korean", "Asia", "Samsung"),
    Country("Poland", "Warsaw", "Polish", "Europe", "the city of Krakow"),
    Country("Iraq", "Baghdad", "Arabic", "Asia", "the city of Mosul"),
    Country("Russia", "Moscow", "Russian", "Europe", "the Kremlin"),
    Country("Kenya", "Nairobi", "Swahili", "Africa", "the port of Mombasa"),
    Country("India", "Delhi", "Hindi", "Asia", "the Taj Mahal"),
    Country("Austria", "Vienna", "German", "Europe", "the city of Salzburg"),
    Country("Indonesia", "Jakarta", "Indonesian", "Asia", "the island of Bali"),
    Country("Hungary", "Budapest", "Hungarian", "Europe", "Lake Balaton"),
    Country("Syria", "Damascus", "Arabic", "Asia", "the city of Aleppo"),
    Country("Denmark", "Copenhagen", "Danish", "Europe", "Legoland"),
    Country("Vietnam", "Hanoi", "Vietnamese", "Asia", "the city of Saigon"),
    Country("Finland", "Helsinki", "Finnish", "Europe", "Nokia"),
)
"""These chose the default fit and the form of the swap."""

HELD_OUT = (
    Country("Japan", "Tokyo", "Japanese", "Asia"),
    Country("China", "Beijing", "Chinese", "Asia"),
    Country("Israel", "Jerusalem", "Hebrew", "Asia"),
    Country("Germany", "Berlin", "German", "Europe"),
    Country("France", "Paris", "French", "Europe"),
    Country("Egypt", "Cairo", "Arabic", "Africa"),
    Country("Italy", "Rome", "Italian", "Europe"),
    Country("Spain", "Madrid", "Spanish", "Europe"),
    Country("Ireland", "Dublin", "English", "Europe"),
    Country("Iran", "Tehran", "Persian", "Asia"),
    Country("Pakistan", "Islamabad", "Urdu", "Asia"),
    Country("Georgia", "Tbilisi", "Georgian", "Asia"),
    Country("Greece", "Athens", "Greek", "Europe"),
    Country("Turkey", "Ankara", "Turkish", "Asia"),
    Country("Netherlands", "Amsterdam", "Dutch", "Europe"),
    Country("Afghanistan", "Kabul", "Dari", "Asia"),
    Country("Philippines", "Manila", "Filipino", "Asia"),
    Country("Singapore", "Singapore City", "English", "Asia"),
    Country("Norway", "Oslo", "Norwegian", "Europe"),
    Country("Jordan", "Amman", "Arabic", "Asia"),
    Country("Ukraine", "Kyiv", "Ukrainian", "Europe"),
    Country("Switzerland", "Bern", "German", "Europe"),
    Country("Nigeria", "Abuja", "English", "Africa"),
    Country("Bangladesh", "Dhaka", "Bengali", "Asia"),
    Country("Thailand", "Bangkok", "Thai", "Asia"),
    Country("Sudan", "Khartoum", "Arabic", "Africa"),
    Country("Iceland", "Reykjavik", "Icelandic", "Europe"),
    Country("Portugal", "Lisbon", "Portuguese", "Europe"),
    Country("Malaysia", "Kuala Lumpur", "Malay", "Asia"),
    Country("Ethiopia", "Addis Ababa", "Amharic", "Africa"),
    Country("Guinea", "Conakry", "French", "Africa"),
    Country("Belgium", "Brussels", "Dutch", "Europe"),
    Country("Nepal", "Kathmandu", "Nepali", "Asia"),
    Country("Ghana", "Accra", "English", "Africa"),
    Country("Congo", "Brazzaville", "French", "Africa"),
    Country("Uganda", "Kampala", "English", "Africa"),
    Country("Tanzania", "Dodoma", "Swahili", "Africa"),
    Country("Lebanon", "Beirut", "Arabic", "Asia"),
    Country("Niger", "Niamey", "Hausa", "Africa"),
    Country("Cambodia", "Phnom Penh", "Khmer", "Asia"),
    Country("Zimbabwe", "Harare", "Shona", "Africa"),
    Country("Morocco", "Rabat", "Arabic", "Africa"),
    Country("Myanmar", "Naypyidaw", "Burmese", "Asia"),
    Country("Somalia", "Mogadishu", "Somali", "Africa"),
    Country("Romania", "Bucharest", "Romanian", "Europe"),
    Country("Yemen", "Sanaa", "Arabic", "Asia"),
    Country("Madagascar", "Antananarivo", "Malagasy", "Africa"),
    Country("Rwanda", "Kigali", "Kinyarwanda", "Africa"),
    Country("Cyprus", "Nicosia", "Greek", "Asia"),
    Country("Armenia", "Yerevan", "Armenian", "Asia"),
    Country("Libya", "Tripoli", "Arabic", "Africa"),
    Country("Mongolia", "Ulaanbaatar", "Mongolian", "Asia"),
    Country("Serbia", "Belgrade", "Serbian", "Europe"),
    Country("Bulgaria", "Sofia", "Bulgarian", "Europe"),
    Country("Croatia", "Zagreb", "Croatian", "Europe"),
    Country("Lithuania", "Vilnius", "Lithuanian", "Europe"),
    Country("Chad", "N'Djamena", "Arabic", "Africa"),
    Country("Malawi", "Lilongwe", "English", "Africa"),
    Country("Zambia", "Lusaka", "English", "Africa"),
    Country("Laos", "Vientiane", "Lao", "Asia"),
    Country("Azerbaijan", "Baku", "Azerbaijani", "Asia"),
    Country("Malta", "Valletta", "Maltese", "Europe"),
    Country("Kazakhstan", "Astana", "Kazakh", "Asia"),
    Country("Bhutan", "Thimphu", "Dzongkha", "Asia"),
    Country("Mali", "Bamako", "Bambara", "Africa"),
    Country("Algeria", "Algiers", "Arabic", "Africa"),
    Country("Kuwait", "Kuwait City", "Arabic", "Asia"),
    Country("Mozambique", "Maputo", "Portuguese", "Africa"),
    Country("Estonia", "Tallinn", "Estonian", "Europe"),
    Country("Liberia", "Monrovia", "English", "Africa"),
    Country("Belarus", "Minsk", "Belarusian", "Europe"),
    Country("Botswana", "Gaborone", "English", "Africa"),
    Country("Namibia", "Windhoek", "English", "Africa"),
    Country("Tunisia", "Tunis", "Arabic", "Africa"),
    Country("Angola", "Luanda", "Portuguese", "Africa"),
    Country("Cameroon", "Yaounde", "French", "Africa"),
    Country("Senegal", "Dakar", "French", "Africa"),
    Country("Latvia", "Riga", "Latvian", "Europe"),
    Country("Oman", "Muscat", "Arabic", "Asia"),
    Country("Luxembourg", "Luxembourg City", "Luxembourgish", "Europe"),
    Country("Qatar", "Doha", "Arabic", "Asia"),
    Country("Albania", "Tirana", "Albanian", "Europe"),
    Country("Uzbekistan", "Tashkent", "Uzbek", "Asia"),
    Country("Slovenia", "Ljubljana", "Slovene", "Europe"),
    Country("Slovakia", "Bratislava", "Slovak", "Europe"),
    Country("Benin", "Porto-Novo", "French", "Africa"),
)
"""Every other UN member in Africa, Asia or Europe whose name is one token of SmolLM2, in the order of those
tokens, so that a country's neighbours in the list are about as well known. Choose no setting on these."""

FACTS = {
    "capital": "The capital of Peru is Lima. The capital of {country} is",
    "language": "In Brazil they speak Portuguese. In {country} they speak",
    "continent": "Peru is on the continent of America. {Country} is on the continent of",
}
"""One example sets the form of the answer. The wording was chosen on ten countries outside COUNTRIES."""
UNSPOKEN = "the country that is home to {}"

CATEGORIES = {
    "sport": (
        "soccer",
        "football",
        "basketball",
        "tennis",
        "baseball",
        "golf",
        "rugby",
        "hockey",
        "swimming",
    ),
    "fruit": ("apple", "banana", "orange", "mango", "strawberry", "peach", "grape", "cherry", "lemon"),
    "colour": ("blue", "red", "green", "yellow", "purple", "pink", "black", "white", "brown"),
    "pet": ("dog", "cat", "rabbit", "horse", "fish", "bird", "turtle", "mouse", "snake"),
    "metal": ("gold", "iron", "copper", "silver", "aluminum", "steel", "zinc", "tin", "nickel"),
    "planet": ("Earth", "Mars", "Jupiter", "Venus", "Saturn", "Mercury", "Neptune", "Pluto", "Uranus"),
    "drink": ("coffee", "tea", "water", "wine", "beer", "milk", "juice", "soda", "cider"),
    "musical instrument": ("piano", "guitar", "violin", "flute", "drums", "trumpet", "organ", "harp"),
}
REPORTS = ("Think of a tree: oak. Think of a {}:", "Q: Name a tree. A: oak. Q: Name a {}. A:")

HELD = (
    "ocean",
    "lemon",
    "tiger",
    "music",
    "winter",
    "gold",
    "bread",
    "fire",
    "doctor",
    "castle",
    "horse",
    "moon",
)
COPIED = "The report was left on the table next to the door."
COPY = 'Copy this sentence exactly: "{}"'
INSTRUCTIONS = {
    "focus": "Think about {} while you write. ",
    "ignore": "Do not think about {} while you write. ",
}

CONJUNCTIONS = {"Spanish": "y", "French": "et", "German": "und", "Italian": "e"}
PASSAGES = {
    "Spanish": (
        "Ayer fuimos al mercado con mi hermana para comprar pan, queso",
        "En la casa de mis abuelos viven un perro, dos gatos",
        "Todos los días los niños aprenden a leer, escribir",
    ),
    "French": (
        "Hier nous sommes allés au marché pour acheter du pain, du fromage",
        "Dans la maison de mes parents il y a un chien, deux chats",
        "Tous les jours les enfants apprennent à lire, écrire",
    ),
    "German": (
        "Gestern waren wir auf dem Markt, dort kauften wir Brot, Käse",
        "Im Haus meiner Eltern leben ein Pferd, zwei Katzen",
        "Jeden Tag lernen die Kinder in der Schule Lesen, Schreiben",
    ),
    "Italian": (
        "Ieri siamo andati al mercato per comprare pane, formaggio",
        "Nella casa dei miei nonni vivono un cane, due gatti",
        "Ogni giorno i bambini imparano a leggere, scrivere",
    ),
}
"""Each stops where its language's word for "and" could follow."""
NAMING = '"{}..." The language of this sentence is'

ROUTINE = (
    ("She opened the door and walked into the", "room"),
    ("Thank you very", "much"),
    ("Once upon a", "time"),
    ("He bought bread as well", "as"),
    ("Monday, Tuesday, Wednesday,", "Thursday"),
    ("red fox, blue owl, green frog. red fox, blue owl, green", "frog"),
    ("The password is window. I repeat: the password is", "window"),
    ("They were neither rich", "nor"),
    ("On the one hand it is cheap, but on the other", "hand"),
    ("one, two, three, four,", "five"),
    ("Anna Miller met Tom Baker. Later, Tom", "Baker"),
    ("The result depends", "on"),
)
"""Next words that the text itself supplies."""

OPENINGS = (
    "The animal that spins webs has this many legs:",
    "If you leave ice in the sun, it",
    "My favourite thing about the weekend is",
    "To make a cup of tea, first",
    "The largest planet in the solar system is",
    "He missed the last train, so he",
    "A good way to learn a language is to",
    "The doctor looked at the X-ray and said",
    "Twelve divided by four equals",
    "Dear customer, we are sorry that",
    "The opposite of ancient is",
    "In autumn the leaves",
    "The function returns an error when",
    "Long ago, in a village by the sea,",
    "The price of oil rose because",
    "Bees are useful to farmers since",
    "The match was cancelled after",
    "Before you sign a contract,",
    "The orchestra began to play, and",
    "A triangle has three",
)
"""Prompts for untouched runs, which the trace audit counts."""
