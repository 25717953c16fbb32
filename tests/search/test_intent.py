import pytest

from langchain_memtools.search.intent import Need, dependence, need_of

EXAMPLES = {
    Need.NOTHING: ["", "👍", "Hey, good to see you!", "Thanks, that was really helpful", "What's 15% of 240?"],
    Need.GENERAL: [
        "Hi! How long is the Great Wall?",
        "Do you know the capital of the US?",
        "Translate 'good morning' into French",
        "Can you tell me why ice floats?",
        "Tell me the capital of Peru",
        "Merhaba",
    ],
    Need.PERSONAL: ["Hi, who am I?", "Which did I like best?", "Was habe ich gestern gekauft?", "我的狗叫什么名字？"],
    Need.ADVICE: ["Thanks! Any ideas?", "Book a table for Friday", "What are some things to do in Rome?"],
}


@pytest.mark.parametrize(("need", "text"), [(need, text) for need, texts in EXAMPLES.items() for text in texts])
def test_the_wording_shows_what_a_message_needs(need, text):
    assert need_of(text) is need


def test_a_bare_word_is_a_follow_up_only_as_an_answer():
    assert (dependence("Italian", "Which cuisine?"), dependence("Italian", "Done.")) == (1, 0)
