from medqa_pipeline.grading.reader.words.roles import Words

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
    "|do not have|as an ai|i won't|i will not|hard to say|hard to tell|no idea",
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
)
