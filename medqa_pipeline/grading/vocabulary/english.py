from medqa_pipeline.grading.vocabulary.clinical import SYNONYMS
from medqa_pipeline.grading.vocabulary.roles import Vocabulary

VOCABULARY = Vocabulary(
    yes="yes|yeah|yep|true|correct|probably|likely|affirmative|present",
    no="no|nope|false|probably not|likely not|not really|not at all|unlikely|absent|not present|none",
    maybe="maybe|perhaps|possibly",
    opens_phrase="no|true|false|correct|probably|likely|present|probably not|likely not|not really|not at all"
    "|unlikely|absent|not present|none|maybe|perhaps|possibly",
    inconclusive="inconclusive|it depends|may or may not|results are mixed|evidence is mixed|findings are mixed"
    "|mixed results|mixed evidence|conflicting results|conflicting evidence|results conflict|are conflicting"
    "|is conflicting|equivocal|remains uncertain|remains unclear",
    nothing="none|nothing|not seen|not seen here|not visible|not shown|not present|absent|no abnormality"
    "|no abnormalities",
    filler="a|an|'s|its|their|his|her|my|our|your|some|any|also|very|quite|just|only|here|that|which|who|these"
    "|those|likely|probably|clearly|clear evidence|clear sign|clear signs|clear indication|definitely|mainly|primarily"
    "|predominantly|specifically|typically|normally|generally|approximately|about|roughly|obvious|apparent|definite"
    "|significant|significantly|really|actually|indeed|certainly|sure|okay|unfortunately|later|etc|provided|given"
    "|medical|human|human body|particular|specific|main|primary|be|been|being|seen|shown|visible|visualized|visualised|present"
    "|presence|observed|noted|identified|detected|depicted|displayed|demonstrated|evident|evidence|sign of|signs of"
    "|indication|indications|located|situated|found|taken|used|acquired|obtained|captured|performed|called|known|weighted"
    "|let us|tell us|tells us|give us|gives us|allows us|not only|no doubt|without doubt|image above|above image"
    "|based|looking|according|most|you|me|them|itself"
    "|you're right|you are right",
    subject="there|it|this|the|they|he|she|i|we",
    verb="is|are|was|were|am|'m|'re|has|have|had|do|does|did|will|would|should|must|can|appear|appears|seem|seems"
    "|look|looks|show|shows|showing|see|contain|contains|include|includes|demonstrate|demonstrates|reveal|reveals"
    "|depict|depicts|display|displays|represent|represents|lies|lie|say|think"
    "|believe|exist|exists|it's|there's|that's",
    preposition="of|in|on|at|to|from|with|within|by|for|as|into|inside|throughout|across|through|via|using",
    asks="what|where|how|when|why|calculate|compute|determine|estimate",
    optional="image|imaging|picture|photo|figure|scan|film|study|exam|examination|modality|technique|sequence"
    "|plane|view|projection|section|cross section|slice|orientation|position|side|hand side|aspect|part"
    "|portion|area|region|field|location|organ|system|structure|muscle|patient|person|type|kind|finding"
    "|appearance|shape|color|condition|diagnosis|answer|question|case",
    names_letter="vitamin|hepatitis|hemophilia|haemophilia|influenza|type|group|grade|stage|class|protein|factor|pugh"
    "|stanford|troponin|immunoglobulin|hemoglobin|category|lead",
    negation="not|n't|cannot|never|no longer",
    rejection="no|neither|nor|without|none|nothing|than|instead of|unlike|except|absence of|lack of|loss of|lacks|free of"
    "|negative for|rules out|rule out|ruling out|excludes|excluding|against|anything but|as opposed to|compared to"
    "|compared with|fails to|failed to|sparing|spares|doubt|less likely to"
    "|cannot see any|can't see any|cannot identify any|cannot find any",
    prefix="non",
    suffix="-like|-free",
    absence="absent|unlikely|ruled out|excluded|less likely|incorrect|wrong|irrelevant|spared|cannot be seen"
    "|can't be seen|cannot be identified|cannot be visualized|cannot be observed",
    doubt="if|whether|unless|such as|e.g|for example|for instance|which can|which may|which could|which might"
    "|that can|that may|that could|mimic|mimics|mimicking|mistaken for|confused with|at first|initially|some might"
    "|one might|to determine|to assess|to evaluate|to confirm|to exclude|to rule out|presence or absence",
    weak="may|might|could|possible|possibly|perhaps|maybe|potential|potentially|unclear|uncertain|cannot be excluded"
    "|cannot be ruled out",
    guesses="possibilities|differential|differentials|possible diagnoses|possible causes|possible answers"
    "|potential causes|could include|may include|one of the following|any of|several conditions|various conditions",
    aside="©|copyright|all rights reserved|http|https|www|consult|consulting|consultation|healthcare professional"
    "|healthcare provider|medical professional|medical advice|radiologist|as an ai|language model|let me know"
    "|hope that helps|hope this helps|disclaimer|please|feel free|if you have|hi|hello|great question|good question|thank you|thanks|tell me"
    "|help me|explain the|i have a|i have some|i want|i would like|i meant|i need|i'm going|i am going|i can only"
    "|let me|let's",
    both="and|&|as well as|along with|and also",
    either="or|/|vs|versus|and/or|alternatively|could also|may also|might also",
    but="but|however|;",
    because="although|though|while|whereas|because|since|given that|including|due to|based on|as evidenced by|as indicated by|as shown by"
    "|characterized by|which means|meaning|which is a|which is an|as it|as there",
    suggests="suggest|suggests|suggesting|suggestive|indicate|indicates|indicating|indicative|consistent|compatible"
    "|typical of|characteristic of|diagnostic of",
    therefore="therefore|thus|hence|so|in conclusion|conclusion|in summary|overall|impression|most likely"
    "|most consistent|diagnosis is|diagnosis:",
    numbers="zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen"
    "|seventeen|eighteen|nineteen",
    tens="twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety",
    single="single|solitary",
    pair="both|a pair",
    bound="for example|e.g.|such as|less than|more than|greater than|fewer than|higher than|lower than|at least|at most|up to|under|over|above"
    "|below|exceeds|not|n't|not about|instead of|rather than|n't think it is|not think it is|n't think it's",
    bound_after="or more|or less|or higher|or lower|or above|or below|or greater|is wrong|is incorrect"
    "|is not the answer|is not correct|is not right",
    up_to="to|and",
    out_of="out of|out of a possible|out of a total of|out of a maximum of",
    step="step",
    yields="is|are|was|be|of|to|at|as|on|gives|giving|give|yields|yielding|equals|get|totaling|totalling|totals"
    "|measures|measuring|has|scores|meets|in|approximately|about|around|roughly|therefore|thus|only",
    result="total|totaling|totalling|sum|summing|result|results|resulting|final|answer|round|rounds|rounded|rounding"
    "|that gives|this gives",
    comment="which|indicating|suggesting|placing|corresponding|consistent with|based on|using|assuming|given",
    reference="normal|normally|reference|threshold|cutoff|cut-off|maximum|minimum|typical|if|would have|ranges",
    counts="how many|is the number of|are the number of",
    scores="score|scores|scored|scale|grade|graded|points|rating|criteria|strength|power|pain|apgar|gcs|mmse|moca",
    synonyms=SYNONYMS,
    stemmer="english",
)
