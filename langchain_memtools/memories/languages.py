"""The few words of each language that comparing a fact with a sentence needs. English stop words are in search/.

The lists of search/languages.toml are longer, and apply only once a text's language is known. A fact is often too short
to tell its language, so these apply to any text, and must leave out what could be the English word that matters.
"""

import regex

# Facts are worded as "The user ...", and messages are not.
SUBJECT = regex.compile(
    r"\b(?:d(?:er|ie|e) |el |la |l['’]|o )?"
    r"(?:users?(?:['’]s)?|(?:be)?nutzer(?:in|s)?|usu[aá]ri[oa]|utilisat(?:eur|rice)|utente|gebruiker|användaren"
    r"|käyttäjä\w*|użytkowni\w+|kullanıcı\w*|pengguna|người dùng|пользовател\w+|користувач\w*|χρήστης|المستخدمة?"
    r"|המשתמשת?|उपयोगकर्ता|사용자\w*)\b|用[户戶]|使用者|ユーザー?|ผู้ใช้",
    regex.I,
)

# Pronouns, articles, prepositions and the forms of "be" and "have". They make any two facts of one form look alike.
_FUNCTION_WORDS = """
ich du wir sie mein meine meinen meiner dein deine habe hast haben bist ist sind ein eine einen einem der das dem und
gegen auf für von zu im ab seit als nicht kein keine wird dass
yo tu mi mis su estoy estás está eres tengo tienes tiene es el la los las un una de del en que y por para como
je vous il elle suis êtes est ai avez mon mes votre le une les des et à au aux depuis
eu você meu minha sou tenho tem um uma em da na é há o os io sono sei mio mia di che è ik mijn een het heb heeft
jag är har och jestem jest mam mój moja w z się nie benim bir ve için saya aku anda yang dan
tôi mình bạn bị là có với của ở và
я мы вы ты меня мне вас тебя мой моя мои ваш ваша у в на с к о и не что это есть мене мій і з є маю має
ο η το στην στο στον είναι είμαι έχω έχει μου και από
أنا أنت لدي لديه لديها لديك عندي في من على إلى مع هو هي אני אתה את יש לי של עם הוא היא
मैं मुझे मेरा मेरी आप आपको हम को से में का की के है हैं हूँ और
저는 나는 제 내 저의 당신은 있다 있어요 있습니다 이다
"""
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())
# These could be English, so they are no sign of another language.
AMBIGUOUS_WORDS = frozenset(regex.findall(r"\w+", "bin hat die den mit con soy ha ho ma pour ben var van l' j' d' qu'"))
# The same for scripts without spaces: Chinese, Japanese and Thai.
PARTICLES = regex.compile(
    r"[我你您他她们們的了是在有对對和很也都就这這那个個吗嗎呢吧啊让讓被把给給]|[正现現]在|已[经經]"
    r"|あなた|[私僕]|[てで]い(?:る|ます)|あ(?:る|ります)|で(?:す|した)|ま(?:す|した|しょう)|から|[はがをにのでともへねよだ]"
    r"|ฉัน|ผม|คุณ|ครับ|ค่ะ|เป็น|ที่|และ|มี|จะ"
)
# The scripts of Korean and Hindi, whose sentences end in their verb.
VERB_LAST = regex.compile(r"[\p{Hangul}\p{Devanagari}]")
# Where one clause ends and the next begins.
CLAUSE_BREAK = regex.compile(r",? (?:and|but|und|aber|y|pero|et|mais|и|но|а) |; |[，；]")
# A user who speaks of forgetting a fact is not stating it again, unless they say not to forget it.
FORGET = regex.compile(
    r"(?<!(?:n['’]?t|\b(?:not|never|no|não|non|nie|не)) |\bn['’]|[别別]|不要)"
    r"(?:\bforg[eo]t|verg[ei]ss(?!\w* nicht)|olvid|oubli|esque[cç]|dimentic|vergeet|glöm|zapomn|unut|заб[уы][дтл]"
    r"|忘|잊|ลืม|انس|भूल)",
    regex.I,
)
# So a user may check that a fact is gone, and the assistant answer them.
OF_MEMORY = regex.compile(
    rf"\b(?:know|remember|recall|memor|delet|remov|eras|stor(?:e|ing)|sav(?:e|ing))|{FORGET.pattern}", regex.I
)
# What someone cannot have is a fact of its own, and one that must not be lost with "likes peanuts".
ALLERGY = regex.compile(r"allerg|intoleran|anaphyla")
# A sentence that names another of these than the fact does is about someone else.
PEOPLE = regex.compile(
    r"(?:grand)?(?:son|daughter|mother|father|parent|child)s?|(?:boy|girl)?friends?|wife|husband|partner|sisters?"
    r"|brothers?|mum|mom|dad|aunt|uncle|cousin|niece|nephew|neighbou?r|colleague|boss|kids?|baby"
    r"|dentist|doctor|teacher|manager|landlord|(?:room|flat)mate"
)
