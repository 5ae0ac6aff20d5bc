"""Label a pair, then find the relations in a document, with the starter model."""

import modeling_fsre

extractor = modeling_fsre.load()
relations = extractor.prepare(
    {
        "acquired": ["<e1>Norvane</e1> bought <e2>Tessalo</e2> last spring."],
        "based in": ["<e1>Tessalo</e1> has its head office in <e2>Port Ardle</e2>."],
    }
)
print(extractor("<e1>Brantic</e1> took over <e2>Ombrex</e2>.", support=relations)[0]["label"])

document = {"text": "Brantic bought Ombrex, while Faldor stayed independent.", "entities": [[0, 7], [15, 21], [29, 35]]}
for edge in extractor.extract(document, support=relations):
    print(edge["head"]["text"], edge["label"], edge["tail"]["text"])
