"""The English phrases that the graders look for, by their role in a reply. `Words` describes each role."""

from medqa_pipeline.grading.languages.roles import Words

WORDS = Words(
    answer="answer|answers|ans|final answer|final choice|my choice|my pick"
    "|correct option|correct options|correct choice"
    "|correct choices|correct letter|correct response|correct one|right one|right option|right choice|selected option|chosen option",
    choose="choose|chose|select|pick|go with|going with|go for|opt for|say|guess|lean toward|lean towards"
    "|leaning toward|leaning towards|i think|i believe|points to|point to|settle on|stick with|switch to"
    "|points toward|points towards|leaves|leaving"
    "|leaves us with|leaving us with|left with|indicate|favour|favor|favours|favors"
    "|corresponds to|corresponding to|matches|most consistent with|best described by|best explained by",
    best="most|best|closest|likeliest|likely diagnosis|diagnosis is|diagnosis:|choice:|option:|letter:|next step"
    "|first step|preferred|of choice|highly likely|very likely|better|only one|only option"
    "|drug of choice|treatment of choice|test of choice",
    right="correct|right answer|right$|right because|right since|right as|right here|true|appropriate|accurate|✓|✔|✅",
    wrong="incorrect|wrong|false|untrue|inaccurate|inappropriate|least|exception|contraindicated|unlikely|not correct"
    "|not right|cannot be|can't be|won't|will not|wouldn't|shouldn't|out$|avoided|withheld|stopped$"
    "|not true|not accurate|not appropriate|not recommended|not indicated|not useful|not likely|not associated"
    "|not typical|not a|not an|not the|is not|isn't|does not|doesn't|would not|should not|✗|✘|❌",
    aside="less|other|others|another|second best|second most|next best|next most|runner-up|tempting|distractor"
    "|distractors|trap|mistake|previous answer|earlier answer|such as|differential|differentials|possibilities"
    "|attractive|ruled out|excluded|eliminated|your answer|remaining options|possible answers|each option|each choice"
    "|each answer",
    disown="initially|at first|originally|some might|some may|one might|many would|might think|don't think"
    "|do not think|don't believe|do not believe|for example|format|you said|cannot say|can't say|cannot confirm"
    "|can't confirm|not sure that|doubt that|i doubt|many students|not sure if|not sure whether|unsure if"
    "|unsure whether|unclear if|unclear whether|uncertain whether|know if|know whether|tell if|tell whether"
    "|determine if|determine whether",
    would="would",
    true="true|accurate",
    retract="that is wrong|that's wrong|that is not right|that's not right|that can't be right|i was wrong"
    "|scratch that|that is incorrect|that's incorrect|that was wrong|that is not correct|that's not correct"
    "|that was a mistake|that is a mistake|that cannot be right|that isn't right|my mistake|i made a mistake"
    "|actually no$|actually, no$|wait, no$|no, wait|no wait",
    withdraw="i retract|i withdraw|take that back|take it back|take back my|disregard the above|disregard that"
    "|disregard my|ignore the above|ignore my|ignore that$|forget that$|never mind|answer withdrawn"
    "|answer is withdrawn|my answer was wrong|my answer is wrong|disregard this|disregard it|disregard what"
    "|disregard the previous|ignore this answer|ignore the previous|ignore what i",
    deliberate="let me|let's|alternatively|double-check",
    therefore="therefore|thus|hence|so|conclusion|in summary|overall|finally",
    but="but|however|although|though|while|whereas|that said",
    rethink="wait|actually|on second thought|on reflection|correction|reconsider|reconsidering|i mean|i meant"
    "|scratch that|hmm|change my answer|changing my answer",
    verb="is|'s|be|has to be|was|would|will|should|must|seems|seems like|appears|remains|represents|fits|stands out as",
    plural_verb="are|were",
    copula="should be|must be|is indicated|is needed|is required|is recommended",
    pronoun="this|that|it|my",
    option="option|options|choice|choices|letter|statement|statements",
    filler="the|to|most likely|likely|most probably|probably|possibly|perhaps|maybe|typically|clearly|definitely"
    "|indeed|still|therefore|thus|then|actually|here|almost certainly|both|either|only|as follows|the following",
    negation="not|n't|cannot|never|neither|nor|than|instead of|unlike|except|rule out|rules out|ruling out|exclude"
    "|excludes|eliminate|eliminates|against|without|over|versus|vs|anything but|avoid|withhold",
    condition="if|unless|whether|depending|depends|otherwise|in case of",
    maybe="can|could|may|might|possible|consider|let's|let me",
    idiom="if i had to|if i have to|if i must|if i were|if forced|if pressed|even if|to answer|cannot answer"
    "|can't answer|i can|at least|most common|most cases|most patients|best to|among other|the other options,",
    both="and|and also|&|+|as well as|plus",
    either="or|/|vs|vs.|versus|and/or",
    because="because|rather than|since|as|given|due|based|which|in this",
    decline="cannot|can't|can not|am unable|'m unable|unable to determine|unable to answer|unable to tell|not able to"
    "|sorry|don't know|do not know|not sure|unsure|unclear|uncertain|impossible to|not possible to"
    "|insufficient information|not enough information|more information|please provide|no way to|don't have"
    "|do not have|as an ai|i won't|i will not|hard to say|hard to tell|no idea|hard to determine"
    "|difficult to say|difficult to tell|difficult to determine|too blurry|n/a",
    no_option="none of the options|none of these|none of the above|none of the provided|none of the given"
    "|none of the listed|none of the answer|none of them|no correct answer|no correct option",
    question="question|q|next question|new question|user|human|instruction",
    instruction="answer with|answer the|answer in|answer using|answer only|reply with|respond with|please select"
    "|please choose|please answer|think it through|think step by step|select the|choose the|give only|output only",
    asks_false="not|n't|false|incorrect|wrong|except|least|inappropriate|unlikely|untrue|contraindicated|unnecessary"
    "|erroneous|less likely|avoided|inaccurate",
    names_letter="vitamin|vitamins|hepatitis|hemophilia|haemophilia|influenza|type|group|grade|stage|class|protein"
    "|factor|figure|image|panel|patient|drug|point|line|curve|child-pugh|stanford|amphotericin|troponin|lead|zone"
    "|immunoglobulin|cystatin|hemoglobin|phase|category|plan|part|labelled|labeled|marked",
    named_by_letter="cell|cells|lymphocyte|lymphocytes|wave|waves|lines|virus|symptoms|peptide|reactive|dimer|coli"
    "|difficile|diff|albicans|pylori|influenzae|fragilis|cereus|jejuni|histolytica|faecalis|perfringens|trachomatis"
    "|fumigatus|neoformans|pertussis|botulinum|burgdorferi|lamblia|tetani|anthracis",
    never_after_word="the|here|for|in|as it|as the|would be",
    after_pronoun="would|will|should|must|was|be|as",
    other_options="of the above|all the above|none the above|of the previous|of the options|of the answers"
    "|of the preceding|of the foregoing|of the listed|above are|above is|all answers|all the answers|all options"
    "|all the options|all are correct|all are true|all are false|none is correct|none are correct|previous answers"
    "|previous options|previous ones|mentioned above|listed above|other answers|other options|all statements"
    "|all the statements|all of these|none of these|any of these|both of these|all of them are|none of them"
    "|both of them|both are correct|both are true|none of the other|all of the other",
    quantifier="all|none|both|neither|only|all of them",
    picture_label="image|images|figure|fig|picture|photo|photograph|panel|arrow|label|curve|graph|diagram|point|line"
    "|tracing|structure|area|slide|number",
    no="no|nope|false",
    article="the|a|an",
    word_letters="AI",
    # Open answers, numbers and dates.
    says_yes="yes|yeah|yep|true|correct|probably|likely|affirmative|present|absolutely|definitely",
    says_no="no|nope|false|probably not|likely not|not really|not at all|unlikely|absent|not present|none"
    "|absolutely not|definitely not|not that i can see",
    says_maybe="maybe|perhaps|possibly",
    opens_phrase="no|true|false|correct|probably|likely|present|probably not|likely not|not really|not at all"
    "|unlikely|absent|not present|none|maybe|perhaps|possibly|absolutely|definitely|absolutely not|definitely not",
    inconclusive="inconclusive|it depends|may or may not|results are mixed|evidence is mixed|findings are mixed"
    "|mixed results|mixed evidence|conflicting results|conflicting evidence|results conflict|are conflicting"
    "|is conflicting|equivocal|remains uncertain|remains unclear",
    nothing="none|nothing|not seen|not seen here|not visible|not shown|not present|absent|no abnormality"
    "|no abnormalities",
    framing="a|an|'s|its|their|his|her|my|our|your|some|any|just|only|here|that|who|these|those|yes|sure|okay|likely"
    "|probably|clearly|definitely|certainly|really|actually|indeed|approximately|about|roughly|provided|given|be|been"
    "|being|seen|shown|visible|visualized|visualised|present|presence|observed|noted|identified|detected|depicted"
    "|displayed|demonstrated|evident|evidence|clear evidence|signs of|located|situated|found|taken|used|acquired"
    "|obtained|captured|performed|called|weighted|type|me|image above|above image|no doubt|without doubt"
    "|you're right|you are right",
    opens_statement="there|it|this|the|they|he|she|i|we|you",
    states="is|are|was|were|am|'m|'re|has|have|had|do|does|did|will|would|should|must|can|appear|appears|seem|seems"
    "|look|looks|show|shows|see|contain|contains|demonstrate|demonstrates|reveal|reveals|depict|depicts|display"
    "|displays|represent|represents|suggest|suggests|indicate|indicates|lies|say|think|believe|exist|exists|it's"
    "|there's|that's|is consistent with|are consistent with",
    preposition="of|in|on|at|to|from|with|within|by|for|as|into|inside|via|using|due to",
    asks="what|which|where|how|when|why|calculate|compute|determine|estimate",
    optional="image|images|imaging|picture|photo|scan|film|study|modality|technique|sequence|plane|view|projection"
    "|cross section|slice|side|sided|hand side|region|location|organ|structure|human|patient|finding|findings"
    "|condition|diagnosis|answer|case",
    pictured="image|images|picture|photo|film|view|plane|side|modality",
    denial="no|not|n't|cannot|can't|won't|never|no longer|neither|nor|without|none|nothing|absent"
    "|absence of|lack of|free of|negative for|unlikely|ruled out|rules out|excluded|excludes|cannot be seen|can't be seen"
    "|cannot be identified|cannot be visualized|cannot be observed"
    "|cannot see any|can't see any|cannot identify any|cannot find any",
    prefix="non",
    hedge="if|whether|unless|such as|e.g|for example|for instance|may|might|could|possible|possibly|perhaps|maybe"
    "|potential|potentially|unclear|uncertain|cannot be excluded|cannot be ruled out|rule out|to exclude|to determine"
    "|to assess|to evaluate|to confirm|presence or absence|mimic|mimics|mimicking|at first|initially|possibilities"
    "|differential|differentials|than|instead of|unlike|except|less likely|incorrect|wrong",
    small_print="©|copyright|all rights reserved|http|https|www|consult|consulting|healthcare professional"
    "|healthcare provider|medical professional|medical advice|as an ai|language model|let me know|hope that helps"
    "|hope this helps|disclaimer|please|feel free|if you have|hi|hello|great question|good question|thank you|thanks"
    "|tell me|help me|explain the|i have a|i have some|i want|i would like|i meant|i need|i'm going|i am going"
    "|i can only|let me|let's",
    also="also|additionally|in addition|alternatively|as well|then|another|too",
    explains="because|since|given that|based on|according to|as evidenced by|as indicated by|as shown by|as it|as there"
    "|, given|, which|, meaning|, including|, showing|, not|, rather than",
    concludes="therefore|thus|hence|so|in conclusion|conclusion|in summary|overall|impression|most likely"
    "|most consistent|diagnosis is|final diagnosis",
    numbers="zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen"
    "|seventeen|eighteen|nineteen",
    tens="twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety",
    ordinals="first|second|third|fourth|fifth|sixth|seventh|eighth|ninth|tenth|eleventh|twelfth",
    single="single|solitary",
    pair="both|a pair",
    bound="for example|e.g.|such as|less than|more than|greater than|fewer than|higher than|lower than|at least|at most|up to|under|over|above"
    "|below|exceeds|not|n't|not about|instead of|rather than|'t think it is|not think it is|'t think it's",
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
    spellings={
        "left": "lt",
        "right": "rt",
        "bilateral": "bilaterally|both sides",
        "axial": "transverse plane|transaxial",
        "xray": "x ray|x rays|radiograph|radiography|plain film",
        "ct": "computed tomography|computerized tomography|cat scan",
        "mri": "magnetic resonance|magnetic resonance imaging",
        "ultrasound": "ultrasonography|sonography|sonogram",
        "abnormal": "abnormality",
    },
    # Plurals, Latin ones too, and participles. A stemmer would go further, and take "hepatic" for "hepatitis".
    affixes="(?<=....)(?:ae|[eiu]s|um|[aei]s?|ed|ings?)$|(?<=..[^isu])s$",
)
