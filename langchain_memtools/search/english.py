"""Word lists for English. Text in other languages is searched without them."""

_STOP_WORDS = """
a about after again all also am an and any are arent as at be because been before being both but by can cant could
couldnt did didnt do does doesnt doing dont during each for from had hadnt has hasnt have havent having he her here
hers herself him himself his how i if in into is isnt it its itself just me might more most must my myself no nor not
of on or other our ours ourselves own same shall she should shouldnt so some such than that the their theirs them
themselves then there these they this those through to too until us very was wasnt we were werent what when where
which while who whom whose why will with wont would wouldnt you your yours yourself yourselves
"""

# A stemmer cannot join these, yet "what did she buy?" is answered by "I bought". Forms that are also common words
# of another meaning (left, rose, bit, ground) are left out.
_IRREGULAR_FORMS = """
become became, begin began begun, bite bitten, blow blew blown, break broke broken, bring brought, build built,
burn burnt, buy bought, catch caught, choose chose chosen, come came, deal dealt, dig dug, draw drew drawn,
dream dreamt, drink drank drunk, drive drove driven, eat ate eaten, fall fell fallen, feed fed, feel felt,
fight fought, find found, fly flew flown, forget forgot forgotten, forgive forgave forgiven, freeze froze frozen,
get got gotten, give gave given, go went gone goes, grow grew grown, hang hung, hear heard, hide hid hidden,
hold held, keep kept, know knew known, lead led, learn learnt, lend lent, lose lost, make made, mean meant, meet met,
pay paid, ride rode ridden, ring rang rung, run ran, say said, see saw seen, seek sought, sell sold, send sent,
shake shook shaken, shoot shot, show shown, sing sang sung, sink sank sunk, sit sat, sleep slept, speak spoke spoken,
spend spent, stand stood, steal stole stolen, stick stuck, swim swam swum, take took taken, teach taught,
tear tore torn, tell told, think thought, throw threw thrown, understand understood, wake woke woken, wear wore worn,
win won, write wrote written, child children, foot feet, knife knives, man men, mouse mice, person people,
shelf shelves, tooth teeth, wife wives, woman women
"""

STOP_WORDS = frozenset(_STOP_WORDS.split())
BASE_FORMS = {form: base for base, *forms in map(str.split, _IRREGULAR_FORMS.split(",")) for form in forms}
