"""Templates and words for the IOI task. After a space, each word is one GPT-2 token."""

TRAIN_TEMPLATES = (
    "Then, {first} and {second} spent the morning in the {place}. Later, {subject} handed "
    "a {object} to",
    "Then, {first} and {second} talked for hours about the old days. Finally, {subject} turned to",
)
TEST_TEMPLATES = (
    "Then, {first} and {second} arrived at the {place}. {subject} wanted to give a {object} to",
)

_NAMES = """
    Aaron Adam Alan Albert Alex Alice Amanda Amy Andrea Andrew Angela Anna Anne Anthony Arthur
    Barbara Ben Beth Betty Bill Bob Brian Bruce Carl Carol Catherine Charles Charlie Chris Claire
    Colin Craig Daniel David Dennis Diana Donna Douglas Edward Elizabeth Ellen Emily Emma Eric Eva
    Frank Fred Gary George Gordon Grace Greg Hannah Harry Helen Henry Howard Ian Isaac Jack Jacob
    James Jane Janet Jason Jennifer Jessica Jim Joan Joe John Joseph Julia Julie Karen Kate Keith
    Kevin Kyle Larry Laura Lauren Leo Linda Lisa Louis Lucy Luke Margaret Maria Mark Martha Martin
    Mary Matthew Megan Michael Michelle Nancy Nathan Neil Nick Nicole Oliver Oscar Patrick Paul
    Peter Philip Rachel Ralph Rebecca Richard Robert Roger Ruth Ryan Sally Sam Sarah Scott Sharon
    Simon Sophie Stephen Steve Susan Thomas Tim Tom Tony Victor Vincent Walter Wendy William
"""
_VALIDATION_NAMES = """
    Amber Ann Ashley Barry Benjamin Brad Brandon Bryan Caroline Christine Clara Derek Donald Dylan
    Ethan Eugene Evan Felix Gabriel Glenn Heather Hugh Jeff Jeremy Jerry Jill Joel Jonathan Josh
    Judy Justin Katie Kelly Lily Marcus Marie Melissa Molly Monica Natalie Noah Olivia Owen Sandra
    Sean Todd Tyler
"""
_PLACES = """
    airport bakery bank barn beach cafe camp castle cathedral cinema clinic college factory farm
    festival forest gallery garage garden gym harbor hospital hotel kitchen lake library mall
    market museum office palace park pool pub restaurant school shop stadium station studio
    temple theater tower village warehouse zoo
"""
_OBJECTS = """
    bag ball banana basket bell belt blanket book bottle bowl box bracelet brush bucket cake camera
    candle card coat coin cookie cup doll drum flag flower fork guitar hammer hat helmet jacket jar
    key knife lamp lemon letter magazine map medal mirror necklace notebook peach pen pencil photo
    pillow plate poster ring rope sandwich scarf shirt spoon sweater ticket towel toy wallet
"""

NAMES = tuple(_NAMES.split())
VALIDATION_NAMES = tuple(_VALIDATION_NAMES.split())
PLACES = tuple(_PLACES.split())
OBJECTS = tuple(_OBJECTS.split())
