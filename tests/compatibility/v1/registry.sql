BEGIN TRANSACTION;
CREATE TABLE f3nb_blobs (
	id TEXT NOT NULL, 
	part INTEGER NOT NULL, 
	content BLOB NOT NULL, 
	PRIMARY KEY (id, part)
);
CREATE TABLE f3nb_configs (
	digest TEXT NOT NULL, 
	node_ids TEXT NOT NULL, 
	json TEXT NOT NULL, 
	PRIMARY KEY (digest)
);
INSERT INTO "f3nb_configs" VALUES('1dae027ba8c8dbc31b797847b42b1aa9','f204049f5854e360d0d78bbc5cb1eca0 e680d48431206ec935566bb2e4f4fa5d bd39968d0174abfb890572e09939ce3f 7da1907293c9cf4803892dc6a2388163 57d7f9fa992215445c500d1f1cc012e2 3c773a2d52b6a52cbe3ce77a0f2d045b e40caa2d6c2951d7d3ae437d28554e25 614305858f1996636837c3b038762baf 951c990208a840b5cf1a0c89d6568f1e 74beb545338df9b6a10cef445a196d2e 67ed53016284869a13f41daf8fd20154','{
  "format": 1,
  "name": "rate",
  "description": "Clicks for each impression.",
  "owner": "ads",
  "expect": {"max": 1.0, "min": 0.0},
  "id": "67ed53016284869a13f41daf8fd20154",
  "digest": "1dae027ba8c8dbc31b797847b42b1aa9",
  "nodes": [
    {"id": "f204049f5854e360d0d78bbc5cb1eca0", "op": "events", "version": 1, "params": {"source": "log", "time": "ts"}},
    {"id": "e680d48431206ec935566bb2e4f4fa5d", "op": "column", "version": 1, "params": {"name": "user", "type": "int"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "bd39968d0174abfb890572e09939ce3f", "op": "request", "version": 1, "params": {"name": "user", "type": "int"}},
    {"id": "7da1907293c9cf4803892dc6a2388163", "op": "by", "version": 1, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0", "e680d48431206ec935566bb2e4f4fa5d", "bd39968d0174abfb890572e09939ce3f"]},
    {"id": "57d7f9fa992215445c500d1f1cc012e2", "op": "window", "version": 1, "params": {"size": "7d"}, "inputs": ["7da1907293c9cf4803892dc6a2388163"]},
    {"id": "3c773a2d52b6a52cbe3ce77a0f2d045b", "op": "column", "version": 1, "params": {"name": "clicked", "type": "float"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "e40caa2d6c2951d7d3ae437d28554e25", "op": "sum", "version": 1, "inputs": ["57d7f9fa992215445c500d1f1cc012e2", "3c773a2d52b6a52cbe3ce77a0f2d045b"]},
    {"id": "614305858f1996636837c3b038762baf", "op": "constant", "version": 1, "params": {"type": "float", "value": 1.0}},
    {"id": "951c990208a840b5cf1a0c89d6568f1e", "op": "count", "version": 1, "inputs": ["57d7f9fa992215445c500d1f1cc012e2"]},
    {"id": "74beb545338df9b6a10cef445a196d2e", "op": "add", "version": 1, "inputs": ["614305858f1996636837c3b038762baf", "951c990208a840b5cf1a0c89d6568f1e"]},
    {"id": "67ed53016284869a13f41daf8fd20154", "op": "divide", "version": 1, "inputs": ["e40caa2d6c2951d7d3ae437d28554e25", "74beb545338df9b6a10cef445a196d2e"]}
  ]
}
');
INSERT INTO "f3nb_configs" VALUES('561c36acb72ee3a860add6e2bcf13447','f204049f5854e360d0d78bbc5cb1eca0 e680d48431206ec935566bb2e4f4fa5d bd39968d0174abfb890572e09939ce3f 7da1907293c9cf4803892dc6a2388163 57d7f9fa992215445c500d1f1cc012e2 6f93b425fa5602d4892789505898d7ca d7ade159152f2fb1b51fc1a534d6167d','{
  "format": 1,
  "name": "spend",
  "id": "d7ade159152f2fb1b51fc1a534d6167d",
  "digest": "561c36acb72ee3a860add6e2bcf13447",
  "nodes": [
    {"id": "f204049f5854e360d0d78bbc5cb1eca0", "op": "events", "version": 1, "params": {"source": "log", "time": "ts"}},
    {"id": "e680d48431206ec935566bb2e4f4fa5d", "op": "column", "version": 1, "params": {"name": "user", "type": "int"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "bd39968d0174abfb890572e09939ce3f", "op": "request", "version": 1, "params": {"name": "user", "type": "int"}},
    {"id": "7da1907293c9cf4803892dc6a2388163", "op": "by", "version": 1, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0", "e680d48431206ec935566bb2e4f4fa5d", "bd39968d0174abfb890572e09939ce3f"]},
    {"id": "57d7f9fa992215445c500d1f1cc012e2", "op": "window", "version": 1, "params": {"size": "7d"}, "inputs": ["7da1907293c9cf4803892dc6a2388163"]},
    {"id": "6f93b425fa5602d4892789505898d7ca", "op": "column", "version": 1, "params": {"name": "price", "type": "float"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "d7ade159152f2fb1b51fc1a534d6167d", "op": "sum", "version": 1, "inputs": ["57d7f9fa992215445c500d1f1cc012e2", "6f93b425fa5602d4892789505898d7ca"]}
  ]
}
');
INSERT INTO "f3nb_configs" VALUES('11607e10d76cb10f7918ecced6ecabe5','f204049f5854e360d0d78bbc5cb1eca0 e680d48431206ec935566bb2e4f4fa5d bd39968d0174abfb890572e09939ce3f 7da1907293c9cf4803892dc6a2388163 57d7f9fa992215445c500d1f1cc012e2 6f93b425fa5602d4892789505898d7ca d7f264f143e4bd01866213573421213e c5787b4479450ca7b7535c0ddfccd975 fda929170dafa7f862cd3a8502eca6ab 9d2f37093d34e5a6fc7e0e786cfe8f92 b6d2558ddcceaa7bcbba5e1e1184ade6 e9133bff3ed4cdb94c4b9ec20acdb88f 653020ecea778871dff0818bdf6b0284 5b6f87cbf526cd8bc901a2fda3dbff4c','{
  "format": 1,
  "name": "spread",
  "id": "5b6f87cbf526cd8bc901a2fda3dbff4c",
  "digest": "11607e10d76cb10f7918ecced6ecabe5",
  "nodes": [
    {"id": "f204049f5854e360d0d78bbc5cb1eca0", "op": "events", "version": 1, "params": {"source": "log", "time": "ts"}},
    {"id": "e680d48431206ec935566bb2e4f4fa5d", "op": "column", "version": 1, "params": {"name": "user", "type": "int"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "bd39968d0174abfb890572e09939ce3f", "op": "request", "version": 1, "params": {"name": "user", "type": "int"}},
    {"id": "7da1907293c9cf4803892dc6a2388163", "op": "by", "version": 1, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0", "e680d48431206ec935566bb2e4f4fa5d", "bd39968d0174abfb890572e09939ce3f"]},
    {"id": "57d7f9fa992215445c500d1f1cc012e2", "op": "window", "version": 1, "params": {"size": "7d"}, "inputs": ["7da1907293c9cf4803892dc6a2388163"]},
    {"id": "6f93b425fa5602d4892789505898d7ca", "op": "column", "version": 1, "params": {"name": "price", "type": "float"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "d7f264f143e4bd01866213573421213e", "op": "var", "version": 1, "inputs": ["57d7f9fa992215445c500d1f1cc012e2", "6f93b425fa5602d4892789505898d7ca"]},
    {"id": "c5787b4479450ca7b7535c0ddfccd975", "op": "sqrt", "version": 1, "inputs": ["d7f264f143e4bd01866213573421213e"]},
    {"id": "fda929170dafa7f862cd3a8502eca6ab", "op": "std", "version": 1, "inputs": ["57d7f9fa992215445c500d1f1cc012e2", "6f93b425fa5602d4892789505898d7ca"]},
    {"id": "9d2f37093d34e5a6fc7e0e786cfe8f92", "op": "add", "version": 1, "inputs": ["c5787b4479450ca7b7535c0ddfccd975", "fda929170dafa7f862cd3a8502eca6ab"]},
    {"id": "b6d2558ddcceaa7bcbba5e1e1184ade6", "op": "mean", "version": 1, "inputs": ["57d7f9fa992215445c500d1f1cc012e2", "6f93b425fa5602d4892789505898d7ca"]},
    {"id": "e9133bff3ed4cdb94c4b9ec20acdb88f", "op": "quantile", "version": 1, "params": {"q": 0.25}, "inputs": ["57d7f9fa992215445c500d1f1cc012e2", "6f93b425fa5602d4892789505898d7ca"]},
    {"id": "653020ecea778871dff0818bdf6b0284", "op": "multiply", "version": 1, "inputs": ["b6d2558ddcceaa7bcbba5e1e1184ade6", "e9133bff3ed4cdb94c4b9ec20acdb88f"]},
    {"id": "5b6f87cbf526cd8bc901a2fda3dbff4c", "op": "subtract", "version": 1, "inputs": ["9d2f37093d34e5a6fc7e0e786cfe8f92", "653020ecea778871dff0818bdf6b0284"]}
  ]
}
');
INSERT INTO "f3nb_configs" VALUES('9e9155cb9dbb044807d11964d1277ef3','f204049f5854e360d0d78bbc5cb1eca0 e680d48431206ec935566bb2e4f4fa5d bd39968d0174abfb890572e09939ce3f 7da1907293c9cf4803892dc6a2388163 57d7f9fa992215445c500d1f1cc012e2 6f93b425fa5602d4892789505898d7ca 02d6cb9adad6968b1b34da7f0e6b30ed 4e20019c81325e33538f75745045dff0 1d8db5cd56d1061c97f173b27ae13d14 2e706d86ee4d7284a4372a3895c7e353 227bd5d4f6c68c85384d64b409566dc2 aaa21ea3c9f09727e34a4a28a85b6cae 31a7abfaaa2ce4560f1b713cb8bf640c 525b9b38f7ffa4efb938c987f3063b41','{
  "format": 1,
  "name": "recency",
  "id": "525b9b38f7ffa4efb938c987f3063b41",
  "digest": "9e9155cb9dbb044807d11964d1277ef3",
  "nodes": [
    {"id": "f204049f5854e360d0d78bbc5cb1eca0", "op": "events", "version": 1, "params": {"source": "log", "time": "ts"}},
    {"id": "e680d48431206ec935566bb2e4f4fa5d", "op": "column", "version": 1, "params": {"name": "user", "type": "int"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "bd39968d0174abfb890572e09939ce3f", "op": "request", "version": 1, "params": {"name": "user", "type": "int"}},
    {"id": "7da1907293c9cf4803892dc6a2388163", "op": "by", "version": 1, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0", "e680d48431206ec935566bb2e4f4fa5d", "bd39968d0174abfb890572e09939ce3f"]},
    {"id": "57d7f9fa992215445c500d1f1cc012e2", "op": "window", "version": 1, "params": {"size": "7d"}, "inputs": ["7da1907293c9cf4803892dc6a2388163"]},
    {"id": "6f93b425fa5602d4892789505898d7ca", "op": "column", "version": 1, "params": {"name": "price", "type": "float"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "02d6cb9adad6968b1b34da7f0e6b30ed", "op": "decayed_sum", "version": 1, "params": {"half_life": "1d"}, "inputs": ["57d7f9fa992215445c500d1f1cc012e2", "6f93b425fa5602d4892789505898d7ca"]},
    {"id": "4e20019c81325e33538f75745045dff0", "op": "log1p", "version": 1, "inputs": ["02d6cb9adad6968b1b34da7f0e6b30ed"]},
    {"id": "1d8db5cd56d1061c97f173b27ae13d14", "op": "time_since_last", "version": 1, "inputs": ["57d7f9fa992215445c500d1f1cc012e2"]},
    {"id": "2e706d86ee4d7284a4372a3895c7e353", "op": "log", "version": 1, "inputs": ["1d8db5cd56d1061c97f173b27ae13d14"]},
    {"id": "227bd5d4f6c68c85384d64b409566dc2", "op": "subtract", "version": 1, "inputs": ["4e20019c81325e33538f75745045dff0", "2e706d86ee4d7284a4372a3895c7e353"]},
    {"id": "aaa21ea3c9f09727e34a4a28a85b6cae", "op": "abs", "version": 1, "inputs": ["227bd5d4f6c68c85384d64b409566dc2"]},
    {"id": "31a7abfaaa2ce4560f1b713cb8bf640c", "op": "constant", "version": 1, "params": {"type": "float", "value": 0.5}},
    {"id": "525b9b38f7ffa4efb938c987f3063b41", "op": "power", "version": 1, "inputs": ["aaa21ea3c9f09727e34a4a28a85b6cae", "31a7abfaaa2ce4560f1b713cb8bf640c"]}
  ]
}
');
INSERT INTO "f3nb_configs" VALUES('bca5cf053cb7a059c0892df253bfdf13','f204049f5854e360d0d78bbc5cb1eca0 7345fbef50674bc4e48ed1c1a7eeee71 826b8c51be5100826e07f3490c6d1037 371042062feb1137df896fbc07252e93 da6358b8fb47182a3ef006fb3221435b bc2cc5f3045f0487568e050ba241bcc3 f5e998666b97dcc7c596fe71822bab9e eff5d10bbca45854baea249d9ed6d848 e680d48431206ec935566bb2e4f4fa5d bd39968d0174abfb890572e09939ce3f 91ca785d99865a60ee4b2c15a2c5cd8d ff7cc302af604e42f88d10bdc43e569f 6f93b425fa5602d4892789505898d7ca 8daad19d198f10bf084fb15036361a5f eed72becdefe05f3062cd39d7b8f4832 8caf2226234c440191804f924e23f022 909357d576d38da3d7ae4dcf3fd6c477 6f263ac6f9bb95f95129f25a6ef3d99d 44dac5bbc80917e4c13728a38b3cff73 7da1907293c9cf4803892dc6a2388163 57d7f9fa992215445c500d1f1cc012e2 ac36ecb4de1425aad2ddb88aba8d74ce 09c75bcb7713fc77eb235119a78671e1 614305858f1996636837c3b038762baf f5c14c97c554444396e589cae36275de d105decc12f422d96b03c255d68de629 8158171e30ace7425720c611bdc42aa1 aa888ab902ea3fb003d95d5647844f03 b3c8942317c27ad4968bb85cbfe092a7','{
  "format": 1,
  "name": "variety",
  "id": "b3c8942317c27ad4968bb85cbfe092a7",
  "digest": "bca5cf053cb7a059c0892df253bfdf13",
  "nodes": [
    {"id": "f204049f5854e360d0d78bbc5cb1eca0", "op": "events", "version": 1, "params": {"source": "log", "time": "ts"}},
    {"id": "7345fbef50674bc4e48ed1c1a7eeee71", "op": "column", "version": 1, "params": {"name": "place", "type": "str"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "826b8c51be5100826e07f3490c6d1037", "op": "constant", "version": 1, "params": {"type": "str", "value": "feed"}},
    {"id": "371042062feb1137df896fbc07252e93", "op": "equal", "version": 1, "inputs": ["7345fbef50674bc4e48ed1c1a7eeee71", "826b8c51be5100826e07f3490c6d1037"]},
    {"id": "da6358b8fb47182a3ef006fb3221435b", "op": "constant", "version": 1, "params": {"type": "number", "value": 1}},
    {"id": "bc2cc5f3045f0487568e050ba241bcc3", "op": "column", "version": 1, "params": {"name": "price", "type": "number"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "f5e998666b97dcc7c596fe71822bab9e", "op": "less", "version": 1, "inputs": ["da6358b8fb47182a3ef006fb3221435b", "bc2cc5f3045f0487568e050ba241bcc3"]},
    {"id": "eff5d10bbca45854baea249d9ed6d848", "op": "filter", "version": 1, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0", "371042062feb1137df896fbc07252e93", "f5e998666b97dcc7c596fe71822bab9e"]},
    {"id": "e680d48431206ec935566bb2e4f4fa5d", "op": "column", "version": 1, "params": {"name": "user", "type": "int"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "bd39968d0174abfb890572e09939ce3f", "op": "request", "version": 1, "params": {"name": "user", "type": "int"}},
    {"id": "91ca785d99865a60ee4b2c15a2c5cd8d", "op": "by", "version": 1, "inputs": ["eff5d10bbca45854baea249d9ed6d848", "e680d48431206ec935566bb2e4f4fa5d", "bd39968d0174abfb890572e09939ce3f"]},
    {"id": "ff7cc302af604e42f88d10bdc43e569f", "op": "window", "version": 1, "params": {"size": "3d", "offset": "1h", "closed": "both"}, "inputs": ["91ca785d99865a60ee4b2c15a2c5cd8d"]},
    {"id": "6f93b425fa5602d4892789505898d7ca", "op": "column", "version": 1, "params": {"name": "price", "type": "float"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "8daad19d198f10bf084fb15036361a5f", "op": "min", "version": 1, "inputs": ["ff7cc302af604e42f88d10bdc43e569f", "6f93b425fa5602d4892789505898d7ca"]},
    {"id": "eed72becdefe05f3062cd39d7b8f4832", "op": "negate", "version": 1, "inputs": ["8daad19d198f10bf084fb15036361a5f"]},
    {"id": "8caf2226234c440191804f924e23f022", "op": "exp", "version": 1, "inputs": ["eed72becdefe05f3062cd39d7b8f4832"]},
    {"id": "909357d576d38da3d7ae4dcf3fd6c477", "op": "constant", "version": 1, "params": {"type": "float", "value": 0.0}},
    {"id": "6f263ac6f9bb95f95129f25a6ef3d99d", "op": "fill_null", "version": 1, "inputs": ["8caf2226234c440191804f924e23f022", "909357d576d38da3d7ae4dcf3fd6c477"]},
    {"id": "44dac5bbc80917e4c13728a38b3cff73", "op": "constant", "version": 1, "params": {"type": "float", "value": 5.0}},
    {"id": "7da1907293c9cf4803892dc6a2388163", "op": "by", "version": 1, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0", "e680d48431206ec935566bb2e4f4fa5d", "bd39968d0174abfb890572e09939ce3f"]},
    {"id": "57d7f9fa992215445c500d1f1cc012e2", "op": "window", "version": 1, "params": {"size": "7d"}, "inputs": ["7da1907293c9cf4803892dc6a2388163"]},
    {"id": "ac36ecb4de1425aad2ddb88aba8d74ce", "op": "count_values", "version": 1, "inputs": ["57d7f9fa992215445c500d1f1cc012e2", "6f93b425fa5602d4892789505898d7ca"]},
    {"id": "09c75bcb7713fc77eb235119a78671e1", "op": "minimum", "version": 1, "inputs": ["44dac5bbc80917e4c13728a38b3cff73", "ac36ecb4de1425aad2ddb88aba8d74ce"]},
    {"id": "614305858f1996636837c3b038762baf", "op": "constant", "version": 1, "params": {"type": "float", "value": 1.0}},
    {"id": "f5c14c97c554444396e589cae36275de", "op": "column", "version": 1, "params": {"name": "ad", "type": "number"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "d105decc12f422d96b03c255d68de629", "op": "n_unique", "version": 1, "inputs": ["ff7cc302af604e42f88d10bdc43e569f", "f5c14c97c554444396e589cae36275de"]},
    {"id": "8158171e30ace7425720c611bdc42aa1", "op": "maximum", "version": 1, "inputs": ["614305858f1996636837c3b038762baf", "d105decc12f422d96b03c255d68de629"]},
    {"id": "aa888ab902ea3fb003d95d5647844f03", "op": "add", "version": 1, "inputs": ["09c75bcb7713fc77eb235119a78671e1", "8158171e30ace7425720c611bdc42aa1"]},
    {"id": "b3c8942317c27ad4968bb85cbfe092a7", "op": "add", "version": 1, "inputs": ["6f263ac6f9bb95f95129f25a6ef3d99d", "aa888ab902ea3fb003d95d5647844f03"]}
  ]
}
');
INSERT INTO "f3nb_configs" VALUES('aa3ba61e9a6a0c20dd5e0ce0d120d939','f204049f5854e360d0d78bbc5cb1eca0 e680d48431206ec935566bb2e4f4fa5d 614305858f1996636837c3b038762baf 647f3c70b6f63b2af4c6f2f476006758 29a1424e007f2be49c6a0fda34ee2e2c 1af36b1f4ecffde0e167284ec56fd396 7c78c42e144cc0366bef0151a5ae589c bee9f1091244939533c1d2a68658d226 6f93b425fa5602d4892789505898d7ca 7f8d937613fb768227eae17513e438cc 8664500e9c480498dc8eb0f2ccc9efdd a4c5d55a966c9856ed238f0dd3c10c05','{
  "format": 1,
  "name": "dearest",
  "id": "a4c5d55a966c9856ed238f0dd3c10c05",
  "digest": "aa3ba61e9a6a0c20dd5e0ce0d120d939",
  "nodes": [
    {"id": "f204049f5854e360d0d78bbc5cb1eca0", "op": "events", "version": 1, "params": {"source": "log", "time": "ts"}},
    {"id": "e680d48431206ec935566bb2e4f4fa5d", "op": "column", "version": 1, "params": {"name": "user", "type": "int"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "614305858f1996636837c3b038762baf", "op": "constant", "version": 1, "params": {"type": "float", "value": 1.0}},
    {"id": "647f3c70b6f63b2af4c6f2f476006758", "op": "request", "version": 1, "params": {"name": "user", "type": "float"}},
    {"id": "29a1424e007f2be49c6a0fda34ee2e2c", "op": "multiply", "version": 1, "inputs": ["614305858f1996636837c3b038762baf", "647f3c70b6f63b2af4c6f2f476006758"]},
    {"id": "1af36b1f4ecffde0e167284ec56fd396", "op": "whole", "version": 1, "inputs": ["29a1424e007f2be49c6a0fda34ee2e2c"]},
    {"id": "7c78c42e144cc0366bef0151a5ae589c", "op": "by", "version": 1, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0", "e680d48431206ec935566bb2e4f4fa5d", "1af36b1f4ecffde0e167284ec56fd396"]},
    {"id": "bee9f1091244939533c1d2a68658d226", "op": "window", "version": 1, "params": {"last": 3}, "inputs": ["7c78c42e144cc0366bef0151a5ae589c"]},
    {"id": "6f93b425fa5602d4892789505898d7ca", "op": "column", "version": 1, "params": {"name": "price", "type": "float"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "7f8d937613fb768227eae17513e438cc", "op": "max", "version": 1, "inputs": ["bee9f1091244939533c1d2a68658d226", "6f93b425fa5602d4892789505898d7ca"]},
    {"id": "8664500e9c480498dc8eb0f2ccc9efdd", "op": "clip", "version": 1, "params": {"lo": 1.0, "hi": 9.0}, "inputs": ["7f8d937613fb768227eae17513e438cc"]},
    {"id": "a4c5d55a966c9856ed238f0dd3c10c05", "op": "boxcox", "version": 1, "params": {"lmbda": 0.5}, "inputs": ["8664500e9c480498dc8eb0f2ccc9efdd"]}
  ]
}
');
INSERT INTO "f3nb_configs" VALUES('7f680c5ff1555918989e97c0f712fa88','f204049f5854e360d0d78bbc5cb1eca0 e680d48431206ec935566bb2e4f4fa5d bd39968d0174abfb890572e09939ce3f 7da1907293c9cf4803892dc6a2388163 57d7f9fa992215445c500d1f1cc012e2 0be0f66f14729de32657eaa90166c407 74d2ed8b767171b14923644ef77a63bb','{
  "format": 1,
  "name": "first_seen",
  "id": "74d2ed8b767171b14923644ef77a63bb",
  "digest": "7f680c5ff1555918989e97c0f712fa88",
  "nodes": [
    {"id": "f204049f5854e360d0d78bbc5cb1eca0", "op": "events", "version": 1, "params": {"source": "log", "time": "ts"}},
    {"id": "e680d48431206ec935566bb2e4f4fa5d", "op": "column", "version": 1, "params": {"name": "user", "type": "int"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "bd39968d0174abfb890572e09939ce3f", "op": "request", "version": 1, "params": {"name": "user", "type": "int"}},
    {"id": "7da1907293c9cf4803892dc6a2388163", "op": "by", "version": 1, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0", "e680d48431206ec935566bb2e4f4fa5d", "bd39968d0174abfb890572e09939ce3f"]},
    {"id": "57d7f9fa992215445c500d1f1cc012e2", "op": "window", "version": 1, "params": {"size": "7d"}, "inputs": ["7da1907293c9cf4803892dc6a2388163"]},
    {"id": "0be0f66f14729de32657eaa90166c407", "op": "column", "version": 1, "params": {"name": "ts", "type": "datetime"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "74d2ed8b767171b14923644ef77a63bb", "op": "first", "version": 1, "inputs": ["57d7f9fa992215445c500d1f1cc012e2", "0be0f66f14729de32657eaa90166c407"]}
  ]
}
');
INSERT INTO "f3nb_configs" VALUES('8d1d5af1adf20f0175bcadc1491bd45e','f204049f5854e360d0d78bbc5cb1eca0 e680d48431206ec935566bb2e4f4fa5d bd39968d0174abfb890572e09939ce3f 7da1907293c9cf4803892dc6a2388163 57d7f9fa992215445c500d1f1cc012e2 13efd43c1c79f4f43370d5b0c05e6525 e5c44df82d20a48a5ae4672101519ae5','{
  "format": 1,
  "name": "last_ads",
  "id": "e5c44df82d20a48a5ae4672101519ae5",
  "digest": "8d1d5af1adf20f0175bcadc1491bd45e",
  "nodes": [
    {"id": "f204049f5854e360d0d78bbc5cb1eca0", "op": "events", "version": 1, "params": {"source": "log", "time": "ts"}},
    {"id": "e680d48431206ec935566bb2e4f4fa5d", "op": "column", "version": 1, "params": {"name": "user", "type": "int"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "bd39968d0174abfb890572e09939ce3f", "op": "request", "version": 1, "params": {"name": "user", "type": "int"}},
    {"id": "7da1907293c9cf4803892dc6a2388163", "op": "by", "version": 1, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0", "e680d48431206ec935566bb2e4f4fa5d", "bd39968d0174abfb890572e09939ce3f"]},
    {"id": "57d7f9fa992215445c500d1f1cc012e2", "op": "window", "version": 1, "params": {"size": "7d"}, "inputs": ["7da1907293c9cf4803892dc6a2388163"]},
    {"id": "13efd43c1c79f4f43370d5b0c05e6525", "op": "column", "version": 1, "params": {"name": "ad", "type": "int"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "e5c44df82d20a48a5ae4672101519ae5", "op": "last_k", "version": 1, "params": {"k": 3}, "inputs": ["57d7f9fa992215445c500d1f1cc012e2", "13efd43c1c79f4f43370d5b0c05e6525"]}
  ]
}
');
INSERT INTO "f3nb_configs" VALUES('852b97da6564265bd1734be0f244a6bb','f204049f5854e360d0d78bbc5cb1eca0 e680d48431206ec935566bb2e4f4fa5d bd39968d0174abfb890572e09939ce3f 7da1907293c9cf4803892dc6a2388163 57d7f9fa992215445c500d1f1cc012e2 7345fbef50674bc4e48ed1c1a7eeee71 1a0f4fb599ae6f7f180d242845a81fd2','{
  "format": 1,
  "name": "top_places",
  "id": "1a0f4fb599ae6f7f180d242845a81fd2",
  "digest": "852b97da6564265bd1734be0f244a6bb",
  "nodes": [
    {"id": "f204049f5854e360d0d78bbc5cb1eca0", "op": "events", "version": 1, "params": {"source": "log", "time": "ts"}},
    {"id": "e680d48431206ec935566bb2e4f4fa5d", "op": "column", "version": 1, "params": {"name": "user", "type": "int"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "bd39968d0174abfb890572e09939ce3f", "op": "request", "version": 1, "params": {"name": "user", "type": "int"}},
    {"id": "7da1907293c9cf4803892dc6a2388163", "op": "by", "version": 1, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0", "e680d48431206ec935566bb2e4f4fa5d", "bd39968d0174abfb890572e09939ce3f"]},
    {"id": "57d7f9fa992215445c500d1f1cc012e2", "op": "window", "version": 1, "params": {"size": "7d"}, "inputs": ["7da1907293c9cf4803892dc6a2388163"]},
    {"id": "7345fbef50674bc4e48ed1c1a7eeee71", "op": "column", "version": 1, "params": {"name": "place", "type": "str"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "1a0f4fb599ae6f7f180d242845a81fd2", "op": "top_k", "version": 1, "params": {"k": 2}, "inputs": ["57d7f9fa992215445c500d1f1cc012e2", "7345fbef50674bc4e48ed1c1a7eeee71"]}
  ]
}
');
INSERT INTO "f3nb_configs" VALUES('dbdc85f84710297941d691db37344204','0f3a9bc5e3f9cb2d78d419e6d8e3e9b2 2813daaa7759d91ab1ea4417938bed59 c051d68d2b29baca8f53d71e7ed2864d 116e1b68c96d49a6bda80c99a71c5552 56e627d318e29d039149f5f1808a8e18 95711c83d1597c00a0ec0fe1d8f5f003 6b292901fd3be00b416a1256570c52f6','{
  "format": 1,
  "name": "shop",
  "id": "6b292901fd3be00b416a1256570c52f6",
  "digest": "dbdc85f84710297941d691db37344204",
  "nodes": [
    {"id": "0f3a9bc5e3f9cb2d78d419e6d8e3e9b2", "op": "table", "version": 1, "params": {"source": "ads", "key": ["ad"], "time": "ts"}},
    {"id": "2813daaa7759d91ab1ea4417938bed59", "op": "column", "version": 1, "params": {"name": "ad", "type": "int"}, "inputs": ["0f3a9bc5e3f9cb2d78d419e6d8e3e9b2"]},
    {"id": "c051d68d2b29baca8f53d71e7ed2864d", "op": "request", "version": 1, "params": {"name": "ad", "type": "int"}},
    {"id": "116e1b68c96d49a6bda80c99a71c5552", "op": "by", "version": 1, "inputs": ["0f3a9bc5e3f9cb2d78d419e6d8e3e9b2", "2813daaa7759d91ab1ea4417938bed59", "c051d68d2b29baca8f53d71e7ed2864d"]},
    {"id": "56e627d318e29d039149f5f1808a8e18", "op": "row", "version": 1, "params": {"max_age": "5d"}, "inputs": ["116e1b68c96d49a6bda80c99a71c5552"]},
    {"id": "95711c83d1597c00a0ec0fe1d8f5f003", "op": "column", "version": 1, "params": {"name": "shop", "type": "str"}, "inputs": ["0f3a9bc5e3f9cb2d78d419e6d8e3e9b2"]},
    {"id": "6b292901fd3be00b416a1256570c52f6", "op": "lookup", "version": 1, "inputs": ["56e627d318e29d039149f5f1808a8e18", "95711c83d1597c00a0ec0fe1d8f5f003"]}
  ]
}
');
INSERT INTO "f3nb_configs" VALUES('d47fedfcc600ae689732b5d98c8de8bc','0f3a9bc5e3f9cb2d78d419e6d8e3e9b2 2813daaa7759d91ab1ea4417938bed59 c051d68d2b29baca8f53d71e7ed2864d 116e1b68c96d49a6bda80c99a71c5552 4801109b07cbbbe14643ece9a9f9082a 95711c83d1597c00a0ec0fe1d8f5f003 df76c073f60e10acebf0c32d3306c696 02a7f48362d027eada6e00ced90cd170 fa394f94657ebd3243dae64b668a80be dbd2e3cf22d7e403b2dd568ae87b3d35','{
  "format": 1,
  "name": "shop_hour",
  "id": "dbd2e3cf22d7e403b2dd568ae87b3d35",
  "digest": "d47fedfcc600ae689732b5d98c8de8bc",
  "nodes": [
    {"id": "0f3a9bc5e3f9cb2d78d419e6d8e3e9b2", "op": "table", "version": 1, "params": {"source": "ads", "key": ["ad"], "time": "ts"}},
    {"id": "2813daaa7759d91ab1ea4417938bed59", "op": "column", "version": 1, "params": {"name": "ad", "type": "int"}, "inputs": ["0f3a9bc5e3f9cb2d78d419e6d8e3e9b2"]},
    {"id": "c051d68d2b29baca8f53d71e7ed2864d", "op": "request", "version": 1, "params": {"name": "ad", "type": "int"}},
    {"id": "116e1b68c96d49a6bda80c99a71c5552", "op": "by", "version": 1, "inputs": ["0f3a9bc5e3f9cb2d78d419e6d8e3e9b2", "2813daaa7759d91ab1ea4417938bed59", "c051d68d2b29baca8f53d71e7ed2864d"]},
    {"id": "4801109b07cbbbe14643ece9a9f9082a", "op": "row", "version": 1, "inputs": ["116e1b68c96d49a6bda80c99a71c5552"]},
    {"id": "95711c83d1597c00a0ec0fe1d8f5f003", "op": "column", "version": 1, "params": {"name": "shop", "type": "str"}, "inputs": ["0f3a9bc5e3f9cb2d78d419e6d8e3e9b2"]},
    {"id": "df76c073f60e10acebf0c32d3306c696", "op": "lookup", "version": 1, "inputs": ["4801109b07cbbbe14643ece9a9f9082a", "95711c83d1597c00a0ec0fe1d8f5f003"]},
    {"id": "02a7f48362d027eada6e00ced90cd170", "op": "now", "version": 1},
    {"id": "fa394f94657ebd3243dae64b668a80be", "op": "hour", "version": 1, "inputs": ["02a7f48362d027eada6e00ced90cd170"]},
    {"id": "dbd2e3cf22d7e403b2dd568ae87b3d35", "op": "hash", "version": 1, "params": {"buckets": 1000}, "inputs": ["df76c073f60e10acebf0c32d3306c696", "fa394f94657ebd3243dae64b668a80be"]}
  ]
}
');
INSERT INTO "f3nb_configs" VALUES('cc808f059f778581413266192e3423e9','3c40ce7f11b2d4930a30dcc6c4b5e5ac 02a7f48362d027eada6e00ced90cd170 a207209e1e26d948e62ada197c8f625b 3f56143e3173ed5cdee4911b5ccb65e5 05b1a4397ebf5f3e1f2e6db0ae5d17f3 87f32066c1ff1ed61093c04367062186 aa3151605cec0fec7855212aad963d92 46a475e3fb570cb17767ec4ecb0e1a4c 4c95f4473928f8bb427aac49eae3a849','{
  "format": 1,
  "name": "price_band",
  "id": "4c95f4473928f8bb427aac49eae3a849",
  "digest": "cc808f059f778581413266192e3423e9",
  "nodes": [
    {"id": "3c40ce7f11b2d4930a30dcc6c4b5e5ac", "op": "constant", "version": 1, "params": {"type": "number", "value": 5}},
    {"id": "02a7f48362d027eada6e00ced90cd170", "op": "now", "version": 1},
    {"id": "a207209e1e26d948e62ada197c8f625b", "op": "weekday", "version": 1, "inputs": ["02a7f48362d027eada6e00ced90cd170"]},
    {"id": "3f56143e3173ed5cdee4911b5ccb65e5", "op": "less_equal", "version": 1, "inputs": ["3c40ce7f11b2d4930a30dcc6c4b5e5ac", "a207209e1e26d948e62ada197c8f625b"]},
    {"id": "05b1a4397ebf5f3e1f2e6db0ae5d17f3", "op": "request", "version": 1, "params": {"name": "price", "type": "number"}},
    {"id": "87f32066c1ff1ed61093c04367062186", "op": "bucketize", "version": 1, "params": {"edges": [2, 5]}, "inputs": ["05b1a4397ebf5f3e1f2e6db0ae5d17f3"]},
    {"id": "aa3151605cec0fec7855212aad963d92", "op": "request", "version": 1, "params": {"name": "ad", "type": "number"}},
    {"id": "46a475e3fb570cb17767ec4ecb0e1a4c", "op": "hash", "version": 1, "params": {"buckets": 100}, "inputs": ["aa3151605cec0fec7855212aad963d92"]},
    {"id": "4c95f4473928f8bb427aac49eae3a849", "op": "where", "version": 1, "inputs": ["3f56143e3173ed5cdee4911b5ccb65e5", "87f32066c1ff1ed61093c04367062186", "46a475e3fb570cb17767ec4ecb0e1a4c"]}
  ]
}
');
INSERT INTO "f3nb_configs" VALUES('f51e24adebfe6b7c0a69e0cac3670c8e','f204049f5854e360d0d78bbc5cb1eca0 e680d48431206ec935566bb2e4f4fa5d bd39968d0174abfb890572e09939ce3f 7da1907293c9cf4803892dc6a2388163 57d7f9fa992215445c500d1f1cc012e2 f5c14c97c554444396e589cae36275de 7f264366b6603f184f7f16c346837735 aa3151605cec0fec7855212aad963d92 1754b44eca1ee08be152f22c0ed8f14d 02a7f48362d027eada6e00ced90cd170 0be0f66f14729de32657eaa90166c407 afeb633c8f0210ddd2579efacbe95174 08aed23bf6e7af86cd62e70c08db97cc f748ba3f85c359269d90ce027fb46601 1a6ce8f26893c5a86c63b7662fcac369 aff29c773c4ec437665c75a912c93428 1d9bc3287db0bbb035eaa53a0d483b8f c32cd681a48631919d0df1eac7dbf27f 32cdd65da3b2d6b3c058fff930287508 86021c51bb064931bf5e5b16684bbce6 89f002fdb38baf18d4ff151b8c827bf3 a73fae9ced3895d11b886eb6744a7f52 f6246351d99162815fad9124e0723e03','{
  "format": 1,
  "name": "unusual",
  "id": "f6246351d99162815fad9124e0723e03",
  "digest": "f51e24adebfe6b7c0a69e0cac3670c8e",
  "nodes": [
    {"id": "f204049f5854e360d0d78bbc5cb1eca0", "op": "events", "version": 1, "params": {"source": "log", "time": "ts"}},
    {"id": "e680d48431206ec935566bb2e4f4fa5d", "op": "column", "version": 1, "params": {"name": "user", "type": "int"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "bd39968d0174abfb890572e09939ce3f", "op": "request", "version": 1, "params": {"name": "user", "type": "int"}},
    {"id": "7da1907293c9cf4803892dc6a2388163", "op": "by", "version": 1, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0", "e680d48431206ec935566bb2e4f4fa5d", "bd39968d0174abfb890572e09939ce3f"]},
    {"id": "57d7f9fa992215445c500d1f1cc012e2", "op": "window", "version": 1, "params": {"size": "7d"}, "inputs": ["7da1907293c9cf4803892dc6a2388163"]},
    {"id": "f5c14c97c554444396e589cae36275de", "op": "column", "version": 1, "params": {"name": "ad", "type": "number"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "7f264366b6603f184f7f16c346837735", "op": "last", "version": 1, "inputs": ["57d7f9fa992215445c500d1f1cc012e2", "f5c14c97c554444396e589cae36275de"]},
    {"id": "aa3151605cec0fec7855212aad963d92", "op": "request", "version": 1, "params": {"name": "ad", "type": "number"}},
    {"id": "1754b44eca1ee08be152f22c0ed8f14d", "op": "not_equal", "version": 1, "inputs": ["7f264366b6603f184f7f16c346837735", "aa3151605cec0fec7855212aad963d92"]},
    {"id": "02a7f48362d027eada6e00ced90cd170", "op": "now", "version": 1},
    {"id": "0be0f66f14729de32657eaa90166c407", "op": "column", "version": 1, "params": {"name": "ts", "type": "datetime"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "afeb633c8f0210ddd2579efacbe95174", "op": "last", "version": 1, "inputs": ["57d7f9fa992215445c500d1f1cc012e2", "0be0f66f14729de32657eaa90166c407"]},
    {"id": "08aed23bf6e7af86cd62e70c08db97cc", "op": "seconds_between", "version": 1, "inputs": ["02a7f48362d027eada6e00ced90cd170", "afeb633c8f0210ddd2579efacbe95174"]},
    {"id": "f748ba3f85c359269d90ce027fb46601", "op": "constant", "version": 1, "params": {"type": "number", "value": 36000}},
    {"id": "1a6ce8f26893c5a86c63b7662fcac369", "op": "less", "version": 1, "inputs": ["08aed23bf6e7af86cd62e70c08db97cc", "f748ba3f85c359269d90ce027fb46601"]},
    {"id": "aff29c773c4ec437665c75a912c93428", "op": "and", "version": 1, "inputs": ["1754b44eca1ee08be152f22c0ed8f14d", "1a6ce8f26893c5a86c63b7662fcac369"]},
    {"id": "1d9bc3287db0bbb035eaa53a0d483b8f", "op": "isin", "version": 1, "params": {"values": [1, 2]}, "inputs": ["aa3151605cec0fec7855212aad963d92"]},
    {"id": "c32cd681a48631919d0df1eac7dbf27f", "op": "not", "version": 1, "inputs": ["1d9bc3287db0bbb035eaa53a0d483b8f"]},
    {"id": "32cdd65da3b2d6b3c058fff930287508", "op": "or", "version": 1, "inputs": ["aff29c773c4ec437665c75a912c93428", "c32cd681a48631919d0df1eac7dbf27f"]},
    {"id": "86021c51bb064931bf5e5b16684bbce6", "op": "column", "version": 1, "params": {"name": "ad", "type": "float"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "89f002fdb38baf18d4ff151b8c827bf3", "op": "last", "version": 1, "inputs": ["57d7f9fa992215445c500d1f1cc012e2", "86021c51bb064931bf5e5b16684bbce6"]},
    {"id": "a73fae9ced3895d11b886eb6744a7f52", "op": "is_null", "version": 1, "inputs": ["89f002fdb38baf18d4ff151b8c827bf3"]},
    {"id": "f6246351d99162815fad9124e0723e03", "op": "or", "version": 1, "inputs": ["32cdd65da3b2d6b3c058fff930287508", "a73fae9ced3895d11b886eb6744a7f52"]}
  ]
}
');
INSERT INTO "f3nb_configs" VALUES('37c28c0f9c9683e2147517f35f0d3eb2','b3a3e7f40ec9939f4c342a56c4e33635','{
  "format": 1,
  "name": "broken",
  "id": "b3a3e7f40ec9939f4c342a56c4e33635",
  "digest": "37c28c0f9c9683e2147517f35f0d3eb2",
  "nodes": [
    {"id": "b3a3e7f40ec9939f4c342a56c4e33635", "op": "request", "version": 1, "params": {"name": "absent", "type": "float"}}
  ]
}
');
INSERT INTO "f3nb_configs" VALUES('8f9ead4fb7f3bd2913a2ece11ccb8d88','f204049f5854e360d0d78bbc5cb1eca0 e680d48431206ec935566bb2e4f4fa5d bd39968d0174abfb890572e09939ce3f 7da1907293c9cf4803892dc6a2388163 57d7f9fa992215445c500d1f1cc012e2 951c990208a840b5cf1a0c89d6568f1e','{
  "format": 1,
  "name": "seen",
  "id": "951c990208a840b5cf1a0c89d6568f1e",
  "digest": "8f9ead4fb7f3bd2913a2ece11ccb8d88",
  "nodes": [
    {"id": "f204049f5854e360d0d78bbc5cb1eca0", "op": "events", "version": 1, "params": {"source": "log", "time": "ts"}},
    {"id": "e680d48431206ec935566bb2e4f4fa5d", "op": "column", "version": 1, "params": {"name": "user", "type": "int"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "bd39968d0174abfb890572e09939ce3f", "op": "request", "version": 1, "params": {"name": "user", "type": "int"}},
    {"id": "7da1907293c9cf4803892dc6a2388163", "op": "by", "version": 1, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0", "e680d48431206ec935566bb2e4f4fa5d", "bd39968d0174abfb890572e09939ce3f"]},
    {"id": "57d7f9fa992215445c500d1f1cc012e2", "op": "window", "version": 1, "params": {"size": "7d"}, "inputs": ["7da1907293c9cf4803892dc6a2388163"]},
    {"id": "951c990208a840b5cf1a0c89d6568f1e", "op": "count", "version": 1, "inputs": ["57d7f9fa992215445c500d1f1cc012e2"]}
  ]
}
');
INSERT INTO "f3nb_configs" VALUES('89f54ad95962dd9b07f6e2a5e3a1ef18','f204049f5854e360d0d78bbc5cb1eca0 e680d48431206ec935566bb2e4f4fa5d bd39968d0174abfb890572e09939ce3f 7da1907293c9cf4803892dc6a2388163 57d7f9fa992215445c500d1f1cc012e2 3c773a2d52b6a52cbe3ce77a0f2d045b e40caa2d6c2951d7d3ae437d28554e25 531f5c9fc80c4a8ed26eebce0110f5be 951c990208a840b5cf1a0c89d6568f1e 94c52b0f74833c201252cd60ba3fe303 1eb3c58c9afc5821ee82f8394fca2315','{
  "format": 1,
  "name": "rate",
  "description": "Clicks for each impression.",
  "owner": "ads",
  "expect": {"max": 1.0, "min": 0.0},
  "id": "1eb3c58c9afc5821ee82f8394fca2315",
  "digest": "89f54ad95962dd9b07f6e2a5e3a1ef18",
  "nodes": [
    {"id": "f204049f5854e360d0d78bbc5cb1eca0", "op": "events", "version": 1, "params": {"source": "log", "time": "ts"}},
    {"id": "e680d48431206ec935566bb2e4f4fa5d", "op": "column", "version": 1, "params": {"name": "user", "type": "int"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "bd39968d0174abfb890572e09939ce3f", "op": "request", "version": 1, "params": {"name": "user", "type": "int"}},
    {"id": "7da1907293c9cf4803892dc6a2388163", "op": "by", "version": 1, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0", "e680d48431206ec935566bb2e4f4fa5d", "bd39968d0174abfb890572e09939ce3f"]},
    {"id": "57d7f9fa992215445c500d1f1cc012e2", "op": "window", "version": 1, "params": {"size": "7d"}, "inputs": ["7da1907293c9cf4803892dc6a2388163"]},
    {"id": "3c773a2d52b6a52cbe3ce77a0f2d045b", "op": "column", "version": 1, "params": {"name": "clicked", "type": "float"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "e40caa2d6c2951d7d3ae437d28554e25", "op": "sum", "version": 1, "inputs": ["57d7f9fa992215445c500d1f1cc012e2", "3c773a2d52b6a52cbe3ce77a0f2d045b"]},
    {"id": "531f5c9fc80c4a8ed26eebce0110f5be", "op": "constant", "version": 1, "params": {"type": "float", "value": 1.01}},
    {"id": "951c990208a840b5cf1a0c89d6568f1e", "op": "count", "version": 1, "inputs": ["57d7f9fa992215445c500d1f1cc012e2"]},
    {"id": "94c52b0f74833c201252cd60ba3fe303", "op": "add", "version": 1, "inputs": ["531f5c9fc80c4a8ed26eebce0110f5be", "951c990208a840b5cf1a0c89d6568f1e"]},
    {"id": "1eb3c58c9afc5821ee82f8394fca2315", "op": "divide", "version": 1, "inputs": ["e40caa2d6c2951d7d3ae437d28554e25", "94c52b0f74833c201252cd60ba3fe303"]}
  ]
}
');
INSERT INTO "f3nb_configs" VALUES('5b5cb1397c8ba4e650700af356b5e056','f204049f5854e360d0d78bbc5cb1eca0 e680d48431206ec935566bb2e4f4fa5d bd39968d0174abfb890572e09939ce3f 7da1907293c9cf4803892dc6a2388163 57d7f9fa992215445c500d1f1cc012e2 3c773a2d52b6a52cbe3ce77a0f2d045b e40caa2d6c2951d7d3ae437d28554e25 951c990208a840b5cf1a0c89d6568f1e fffa43a762bd9b4b8d3b71364f78cc4f 9ae1aa523505e54462afb65814a73917 05059f6ae9b3700af688303e93e55fa6','{
  "format": 1,
  "name": "rate",
  "description": "Clicks for each impression.",
  "owner": "ads",
  "expect": {"max": 1.0, "min": 0.0},
  "id": "05059f6ae9b3700af688303e93e55fa6",
  "digest": "5b5cb1397c8ba4e650700af356b5e056",
  "nodes": [
    {"id": "f204049f5854e360d0d78bbc5cb1eca0", "op": "events", "version": 1, "params": {"source": "log", "time": "ts"}},
    {"id": "e680d48431206ec935566bb2e4f4fa5d", "op": "column", "version": 1, "params": {"name": "user", "type": "int"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "bd39968d0174abfb890572e09939ce3f", "op": "request", "version": 1, "params": {"name": "user", "type": "int"}},
    {"id": "7da1907293c9cf4803892dc6a2388163", "op": "by", "version": 1, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0", "e680d48431206ec935566bb2e4f4fa5d", "bd39968d0174abfb890572e09939ce3f"]},
    {"id": "57d7f9fa992215445c500d1f1cc012e2", "op": "window", "version": 1, "params": {"size": "7d"}, "inputs": ["7da1907293c9cf4803892dc6a2388163"]},
    {"id": "3c773a2d52b6a52cbe3ce77a0f2d045b", "op": "column", "version": 1, "params": {"name": "clicked", "type": "float"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "e40caa2d6c2951d7d3ae437d28554e25", "op": "sum", "version": 1, "inputs": ["57d7f9fa992215445c500d1f1cc012e2", "3c773a2d52b6a52cbe3ce77a0f2d045b"]},
    {"id": "951c990208a840b5cf1a0c89d6568f1e", "op": "count", "version": 1, "inputs": ["57d7f9fa992215445c500d1f1cc012e2"]},
    {"id": "fffa43a762bd9b4b8d3b71364f78cc4f", "op": "constant", "version": 1, "params": {"type": "float", "value": 1.02}},
    {"id": "9ae1aa523505e54462afb65814a73917", "op": "add", "version": 1, "inputs": ["951c990208a840b5cf1a0c89d6568f1e", "fffa43a762bd9b4b8d3b71364f78cc4f"]},
    {"id": "05059f6ae9b3700af688303e93e55fa6", "op": "divide", "version": 1, "inputs": ["e40caa2d6c2951d7d3ae437d28554e25", "9ae1aa523505e54462afb65814a73917"]}
  ]
}
');
INSERT INTO "f3nb_configs" VALUES('62523e87fad50ee631550c848c644ff0','f204049f5854e360d0d78bbc5cb1eca0 e680d48431206ec935566bb2e4f4fa5d bd39968d0174abfb890572e09939ce3f 7da1907293c9cf4803892dc6a2388163 57d7f9fa992215445c500d1f1cc012e2 3c773a2d52b6a52cbe3ce77a0f2d045b e40caa2d6c2951d7d3ae437d28554e25 951c990208a840b5cf1a0c89d6568f1e a0fe641b33bfb99cc0b78c7d1d952a38 d0d80babce8a926ae940f6d6d521f340 71ec6d4e8981d6dec105a436fe5e5f15','{
  "format": 1,
  "name": "rate",
  "description": "Clicks for each impression.",
  "owner": "ads",
  "expect": {"max": 1.0, "min": 0.0},
  "id": "71ec6d4e8981d6dec105a436fe5e5f15",
  "digest": "62523e87fad50ee631550c848c644ff0",
  "nodes": [
    {"id": "f204049f5854e360d0d78bbc5cb1eca0", "op": "events", "version": 1, "params": {"source": "log", "time": "ts"}},
    {"id": "e680d48431206ec935566bb2e4f4fa5d", "op": "column", "version": 1, "params": {"name": "user", "type": "int"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "bd39968d0174abfb890572e09939ce3f", "op": "request", "version": 1, "params": {"name": "user", "type": "int"}},
    {"id": "7da1907293c9cf4803892dc6a2388163", "op": "by", "version": 1, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0", "e680d48431206ec935566bb2e4f4fa5d", "bd39968d0174abfb890572e09939ce3f"]},
    {"id": "57d7f9fa992215445c500d1f1cc012e2", "op": "window", "version": 1, "params": {"size": "7d"}, "inputs": ["7da1907293c9cf4803892dc6a2388163"]},
    {"id": "3c773a2d52b6a52cbe3ce77a0f2d045b", "op": "column", "version": 1, "params": {"name": "clicked", "type": "float"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "e40caa2d6c2951d7d3ae437d28554e25", "op": "sum", "version": 1, "inputs": ["57d7f9fa992215445c500d1f1cc012e2", "3c773a2d52b6a52cbe3ce77a0f2d045b"]},
    {"id": "951c990208a840b5cf1a0c89d6568f1e", "op": "count", "version": 1, "inputs": ["57d7f9fa992215445c500d1f1cc012e2"]},
    {"id": "a0fe641b33bfb99cc0b78c7d1d952a38", "op": "constant", "version": 1, "params": {"type": "float", "value": 20.0}},
    {"id": "d0d80babce8a926ae940f6d6d521f340", "op": "add", "version": 1, "inputs": ["951c990208a840b5cf1a0c89d6568f1e", "a0fe641b33bfb99cc0b78c7d1d952a38"]},
    {"id": "71ec6d4e8981d6dec105a436fe5e5f15", "op": "divide", "version": 1, "inputs": ["e40caa2d6c2951d7d3ae437d28554e25", "d0d80babce8a926ae940f6d6d521f340"]}
  ]
}
');
INSERT INTO "f3nb_configs" VALUES('b1a724cbc98cba8482e71018db33fa67','c051d68d2b29baca8f53d71e7ed2864d','{
  "format": 1,
  "name": "dropped",
  "id": "c051d68d2b29baca8f53d71e7ed2864d",
  "digest": "b1a724cbc98cba8482e71018db33fa67",
  "nodes": [
    {"id": "c051d68d2b29baca8f53d71e7ed2864d", "op": "request", "version": 1, "params": {"name": "ad", "type": "int"}}
  ]
}
');
INSERT INTO "f3nb_configs" VALUES('bef786b792c4a34c78df5801dad96244','614305858f1996636837c3b038762baf f204049f5854e360d0d78bbc5cb1eca0 e680d48431206ec935566bb2e4f4fa5d bd39968d0174abfb890572e09939ce3f 7da1907293c9cf4803892dc6a2388163 57d7f9fa992215445c500d1f1cc012e2 951c990208a840b5cf1a0c89d6568f1e 74beb545338df9b6a10cef445a196d2e','{
  "format": 1,
  "name": "interrupted",
  "id": "74beb545338df9b6a10cef445a196d2e",
  "digest": "bef786b792c4a34c78df5801dad96244",
  "nodes": [
    {"id": "614305858f1996636837c3b038762baf", "op": "constant", "version": 1, "params": {"type": "float", "value": 1.0}},
    {"id": "f204049f5854e360d0d78bbc5cb1eca0", "op": "events", "version": 1, "params": {"source": "log", "time": "ts"}},
    {"id": "e680d48431206ec935566bb2e4f4fa5d", "op": "column", "version": 1, "params": {"name": "user", "type": "int"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "bd39968d0174abfb890572e09939ce3f", "op": "request", "version": 1, "params": {"name": "user", "type": "int"}},
    {"id": "7da1907293c9cf4803892dc6a2388163", "op": "by", "version": 1, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0", "e680d48431206ec935566bb2e4f4fa5d", "bd39968d0174abfb890572e09939ce3f"]},
    {"id": "57d7f9fa992215445c500d1f1cc012e2", "op": "window", "version": 1, "params": {"size": "7d"}, "inputs": ["7da1907293c9cf4803892dc6a2388163"]},
    {"id": "951c990208a840b5cf1a0c89d6568f1e", "op": "count", "version": 1, "inputs": ["57d7f9fa992215445c500d1f1cc012e2"]},
    {"id": "74beb545338df9b6a10cef445a196d2e", "op": "add", "version": 1, "inputs": ["614305858f1996636837c3b038762baf", "951c990208a840b5cf1a0c89d6568f1e"]}
  ]
}
');
INSERT INTO "f3nb_configs" VALUES('0c5d3fcc83eebffc732eddbb04f3df51','f204049f5854e360d0d78bbc5cb1eca0 e680d48431206ec935566bb2e4f4fa5d bd39968d0174abfb890572e09939ce3f 7da1907293c9cf4803892dc6a2388163 57d7f9fa992215445c500d1f1cc012e2 3c773a2d52b6a52cbe3ce77a0f2d045b e40caa2d6c2951d7d3ae437d28554e25 513507d437b4b061a87b977e118393d1 951c990208a840b5cf1a0c89d6568f1e 3302c460c965085ea89cd7552449ac07 9087e975b951fea24aa863cddc440ecd','{
  "format": 1,
  "name": "rate",
  "description": "Clicks for each impression.",
  "owner": "ads",
  "expect": {"max": 1.0, "min": 0.0},
  "id": "9087e975b951fea24aa863cddc440ecd",
  "digest": "0c5d3fcc83eebffc732eddbb04f3df51",
  "nodes": [
    {"id": "f204049f5854e360d0d78bbc5cb1eca0", "op": "events", "version": 1, "params": {"source": "log", "time": "ts"}},
    {"id": "e680d48431206ec935566bb2e4f4fa5d", "op": "column", "version": 1, "params": {"name": "user", "type": "int"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "bd39968d0174abfb890572e09939ce3f", "op": "request", "version": 1, "params": {"name": "user", "type": "int"}},
    {"id": "7da1907293c9cf4803892dc6a2388163", "op": "by", "version": 1, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0", "e680d48431206ec935566bb2e4f4fa5d", "bd39968d0174abfb890572e09939ce3f"]},
    {"id": "57d7f9fa992215445c500d1f1cc012e2", "op": "window", "version": 1, "params": {"size": "7d"}, "inputs": ["7da1907293c9cf4803892dc6a2388163"]},
    {"id": "3c773a2d52b6a52cbe3ce77a0f2d045b", "op": "column", "version": 1, "params": {"name": "clicked", "type": "float"}, "inputs": ["f204049f5854e360d0d78bbc5cb1eca0"]},
    {"id": "e40caa2d6c2951d7d3ae437d28554e25", "op": "sum", "version": 1, "inputs": ["57d7f9fa992215445c500d1f1cc012e2", "3c773a2d52b6a52cbe3ce77a0f2d045b"]},
    {"id": "513507d437b4b061a87b977e118393d1", "op": "constant", "version": 1, "params": {"type": "float", "value": 1.005}},
    {"id": "951c990208a840b5cf1a0c89d6568f1e", "op": "count", "version": 1, "inputs": ["57d7f9fa992215445c500d1f1cc012e2"]},
    {"id": "3302c460c965085ea89cd7552449ac07", "op": "add", "version": 1, "inputs": ["513507d437b4b061a87b977e118393d1", "951c990208a840b5cf1a0c89d6568f1e"]},
    {"id": "9087e975b951fea24aa863cddc440ecd", "op": "divide", "version": 1, "inputs": ["e40caa2d6c2951d7d3ae437d28554e25", "3302c460c965085ea89cd7552449ac07"]}
  ]
}
');
CREATE TABLE f3nb_live_nodes (
	id TEXT NOT NULL, 
	uses INTEGER NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "f3nb_live_nodes" VALUES('f204049f5854e360d0d78bbc5cb1eca0',10);
INSERT INTO "f3nb_live_nodes" VALUES('e680d48431206ec935566bb2e4f4fa5d',10);
INSERT INTO "f3nb_live_nodes" VALUES('bd39968d0174abfb890572e09939ce3f',9);
INSERT INTO "f3nb_live_nodes" VALUES('7da1907293c9cf4803892dc6a2388163',9);
INSERT INTO "f3nb_live_nodes" VALUES('57d7f9fa992215445c500d1f1cc012e2',9);
INSERT INTO "f3nb_live_nodes" VALUES('614305858f1996636837c3b038762baf',2);
INSERT INTO "f3nb_live_nodes" VALUES('951c990208a840b5cf1a0c89d6568f1e',1);
INSERT INTO "f3nb_live_nodes" VALUES('6f93b425fa5602d4892789505898d7ca',5);
INSERT INTO "f3nb_live_nodes" VALUES('d7ade159152f2fb1b51fc1a534d6167d',1);
INSERT INTO "f3nb_live_nodes" VALUES('d7f264f143e4bd01866213573421213e',1);
INSERT INTO "f3nb_live_nodes" VALUES('c5787b4479450ca7b7535c0ddfccd975',1);
INSERT INTO "f3nb_live_nodes" VALUES('fda929170dafa7f862cd3a8502eca6ab',1);
INSERT INTO "f3nb_live_nodes" VALUES('9d2f37093d34e5a6fc7e0e786cfe8f92',1);
INSERT INTO "f3nb_live_nodes" VALUES('b6d2558ddcceaa7bcbba5e1e1184ade6',1);
INSERT INTO "f3nb_live_nodes" VALUES('e9133bff3ed4cdb94c4b9ec20acdb88f',1);
INSERT INTO "f3nb_live_nodes" VALUES('653020ecea778871dff0818bdf6b0284',1);
INSERT INTO "f3nb_live_nodes" VALUES('5b6f87cbf526cd8bc901a2fda3dbff4c',1);
INSERT INTO "f3nb_live_nodes" VALUES('02d6cb9adad6968b1b34da7f0e6b30ed',1);
INSERT INTO "f3nb_live_nodes" VALUES('4e20019c81325e33538f75745045dff0',1);
INSERT INTO "f3nb_live_nodes" VALUES('1d8db5cd56d1061c97f173b27ae13d14',1);
INSERT INTO "f3nb_live_nodes" VALUES('2e706d86ee4d7284a4372a3895c7e353',1);
INSERT INTO "f3nb_live_nodes" VALUES('227bd5d4f6c68c85384d64b409566dc2',1);
INSERT INTO "f3nb_live_nodes" VALUES('aaa21ea3c9f09727e34a4a28a85b6cae',1);
INSERT INTO "f3nb_live_nodes" VALUES('31a7abfaaa2ce4560f1b713cb8bf640c',1);
INSERT INTO "f3nb_live_nodes" VALUES('525b9b38f7ffa4efb938c987f3063b41',1);
INSERT INTO "f3nb_live_nodes" VALUES('7345fbef50674bc4e48ed1c1a7eeee71',2);
INSERT INTO "f3nb_live_nodes" VALUES('826b8c51be5100826e07f3490c6d1037',1);
INSERT INTO "f3nb_live_nodes" VALUES('371042062feb1137df896fbc07252e93',1);
INSERT INTO "f3nb_live_nodes" VALUES('da6358b8fb47182a3ef006fb3221435b',1);
INSERT INTO "f3nb_live_nodes" VALUES('bc2cc5f3045f0487568e050ba241bcc3',1);
INSERT INTO "f3nb_live_nodes" VALUES('f5e998666b97dcc7c596fe71822bab9e',1);
INSERT INTO "f3nb_live_nodes" VALUES('eff5d10bbca45854baea249d9ed6d848',1);
INSERT INTO "f3nb_live_nodes" VALUES('91ca785d99865a60ee4b2c15a2c5cd8d',1);
INSERT INTO "f3nb_live_nodes" VALUES('ff7cc302af604e42f88d10bdc43e569f',1);
INSERT INTO "f3nb_live_nodes" VALUES('8daad19d198f10bf084fb15036361a5f',1);
INSERT INTO "f3nb_live_nodes" VALUES('eed72becdefe05f3062cd39d7b8f4832',1);
INSERT INTO "f3nb_live_nodes" VALUES('8caf2226234c440191804f924e23f022',1);
INSERT INTO "f3nb_live_nodes" VALUES('909357d576d38da3d7ae4dcf3fd6c477',1);
INSERT INTO "f3nb_live_nodes" VALUES('6f263ac6f9bb95f95129f25a6ef3d99d',1);
INSERT INTO "f3nb_live_nodes" VALUES('44dac5bbc80917e4c13728a38b3cff73',1);
INSERT INTO "f3nb_live_nodes" VALUES('ac36ecb4de1425aad2ddb88aba8d74ce',1);
INSERT INTO "f3nb_live_nodes" VALUES('09c75bcb7713fc77eb235119a78671e1',1);
INSERT INTO "f3nb_live_nodes" VALUES('f5c14c97c554444396e589cae36275de',2);
INSERT INTO "f3nb_live_nodes" VALUES('d105decc12f422d96b03c255d68de629',1);
INSERT INTO "f3nb_live_nodes" VALUES('8158171e30ace7425720c611bdc42aa1',1);
INSERT INTO "f3nb_live_nodes" VALUES('aa888ab902ea3fb003d95d5647844f03',1);
INSERT INTO "f3nb_live_nodes" VALUES('b3c8942317c27ad4968bb85cbfe092a7',1);
INSERT INTO "f3nb_live_nodes" VALUES('647f3c70b6f63b2af4c6f2f476006758',1);
INSERT INTO "f3nb_live_nodes" VALUES('29a1424e007f2be49c6a0fda34ee2e2c',1);
INSERT INTO "f3nb_live_nodes" VALUES('1af36b1f4ecffde0e167284ec56fd396',1);
INSERT INTO "f3nb_live_nodes" VALUES('7c78c42e144cc0366bef0151a5ae589c',1);
INSERT INTO "f3nb_live_nodes" VALUES('bee9f1091244939533c1d2a68658d226',1);
INSERT INTO "f3nb_live_nodes" VALUES('7f8d937613fb768227eae17513e438cc',1);
INSERT INTO "f3nb_live_nodes" VALUES('8664500e9c480498dc8eb0f2ccc9efdd',1);
INSERT INTO "f3nb_live_nodes" VALUES('a4c5d55a966c9856ed238f0dd3c10c05',1);
INSERT INTO "f3nb_live_nodes" VALUES('0be0f66f14729de32657eaa90166c407',2);
INSERT INTO "f3nb_live_nodes" VALUES('74d2ed8b767171b14923644ef77a63bb',1);
INSERT INTO "f3nb_live_nodes" VALUES('13efd43c1c79f4f43370d5b0c05e6525',1);
INSERT INTO "f3nb_live_nodes" VALUES('e5c44df82d20a48a5ae4672101519ae5',1);
INSERT INTO "f3nb_live_nodes" VALUES('1a0f4fb599ae6f7f180d242845a81fd2',1);
INSERT INTO "f3nb_live_nodes" VALUES('0f3a9bc5e3f9cb2d78d419e6d8e3e9b2',2);
INSERT INTO "f3nb_live_nodes" VALUES('2813daaa7759d91ab1ea4417938bed59',2);
INSERT INTO "f3nb_live_nodes" VALUES('c051d68d2b29baca8f53d71e7ed2864d',2);
INSERT INTO "f3nb_live_nodes" VALUES('116e1b68c96d49a6bda80c99a71c5552',2);
INSERT INTO "f3nb_live_nodes" VALUES('56e627d318e29d039149f5f1808a8e18',1);
INSERT INTO "f3nb_live_nodes" VALUES('95711c83d1597c00a0ec0fe1d8f5f003',2);
INSERT INTO "f3nb_live_nodes" VALUES('6b292901fd3be00b416a1256570c52f6',1);
INSERT INTO "f3nb_live_nodes" VALUES('4801109b07cbbbe14643ece9a9f9082a',1);
INSERT INTO "f3nb_live_nodes" VALUES('df76c073f60e10acebf0c32d3306c696',1);
INSERT INTO "f3nb_live_nodes" VALUES('02a7f48362d027eada6e00ced90cd170',3);
INSERT INTO "f3nb_live_nodes" VALUES('fa394f94657ebd3243dae64b668a80be',1);
INSERT INTO "f3nb_live_nodes" VALUES('dbd2e3cf22d7e403b2dd568ae87b3d35',1);
INSERT INTO "f3nb_live_nodes" VALUES('3c40ce7f11b2d4930a30dcc6c4b5e5ac',1);
INSERT INTO "f3nb_live_nodes" VALUES('a207209e1e26d948e62ada197c8f625b',1);
INSERT INTO "f3nb_live_nodes" VALUES('3f56143e3173ed5cdee4911b5ccb65e5',1);
INSERT INTO "f3nb_live_nodes" VALUES('05b1a4397ebf5f3e1f2e6db0ae5d17f3',1);
INSERT INTO "f3nb_live_nodes" VALUES('87f32066c1ff1ed61093c04367062186',1);
INSERT INTO "f3nb_live_nodes" VALUES('aa3151605cec0fec7855212aad963d92',2);
INSERT INTO "f3nb_live_nodes" VALUES('46a475e3fb570cb17767ec4ecb0e1a4c',1);
INSERT INTO "f3nb_live_nodes" VALUES('4c95f4473928f8bb427aac49eae3a849',1);
INSERT INTO "f3nb_live_nodes" VALUES('7f264366b6603f184f7f16c346837735',1);
INSERT INTO "f3nb_live_nodes" VALUES('1754b44eca1ee08be152f22c0ed8f14d',1);
INSERT INTO "f3nb_live_nodes" VALUES('afeb633c8f0210ddd2579efacbe95174',1);
INSERT INTO "f3nb_live_nodes" VALUES('08aed23bf6e7af86cd62e70c08db97cc',1);
INSERT INTO "f3nb_live_nodes" VALUES('f748ba3f85c359269d90ce027fb46601',1);
INSERT INTO "f3nb_live_nodes" VALUES('1a6ce8f26893c5a86c63b7662fcac369',1);
INSERT INTO "f3nb_live_nodes" VALUES('aff29c773c4ec437665c75a912c93428',1);
INSERT INTO "f3nb_live_nodes" VALUES('1d9bc3287db0bbb035eaa53a0d483b8f',1);
INSERT INTO "f3nb_live_nodes" VALUES('c32cd681a48631919d0df1eac7dbf27f',1);
INSERT INTO "f3nb_live_nodes" VALUES('32cdd65da3b2d6b3c058fff930287508',1);
INSERT INTO "f3nb_live_nodes" VALUES('86021c51bb064931bf5e5b16684bbce6',1);
INSERT INTO "f3nb_live_nodes" VALUES('89f002fdb38baf18d4ff151b8c827bf3',1);
INSERT INTO "f3nb_live_nodes" VALUES('a73fae9ced3895d11b886eb6744a7f52',1);
INSERT INTO "f3nb_live_nodes" VALUES('f6246351d99162815fad9124e0723e03',1);
INSERT INTO "f3nb_live_nodes" VALUES('3c773a2d52b6a52cbe3ce77a0f2d045b',1);
INSERT INTO "f3nb_live_nodes" VALUES('e40caa2d6c2951d7d3ae437d28554e25',1);
INSERT INTO "f3nb_live_nodes" VALUES('531f5c9fc80c4a8ed26eebce0110f5be',1);
INSERT INTO "f3nb_live_nodes" VALUES('94c52b0f74833c201252cd60ba3fe303',1);
INSERT INTO "f3nb_live_nodes" VALUES('1eb3c58c9afc5821ee82f8394fca2315',1);
CREATE TABLE f3nb_model_features (
	model TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	feature TEXT NOT NULL, 
	PRIMARY KEY (model, position), 
	FOREIGN KEY(model) REFERENCES f3nb_models (name)
);
INSERT INTO "f3nb_model_features" VALUES('clicks',0,'rate');
INSERT INTO "f3nb_model_features" VALUES('prices',0,'spend');
CREATE TABLE f3nb_models (
	name TEXT NOT NULL, 
	format TEXT NOT NULL, 
	file TEXT NOT NULL, 
	task TEXT NOT NULL, 
	tolerances TEXT NOT NULL, 
	author TEXT NOT NULL, 
	holdout TEXT NOT NULL, 
	added_at BIGINT NOT NULL, 
	PRIMARY KEY (name), 
	FOREIGN KEY(holdout) REFERENCES f3nb_samples (id)
);
INSERT INTO "f3nb_models" VALUES('clicks','onnx','121d64cec0c2560445b8a64992410b6c','classification','{"loss": 0.01, "calibration": 0.05}','author','f057aad221f3dab38a264ba1d7215223',1748736039000000);
INSERT INTO "f3nb_models" VALUES('prices','skops','bc5483a92ba083cd4ba37dc74a09ccf7','regression','{"loss": 0.005, "calibration": 0.05}','author','ab19134e1444badb7d99e4e4ce448b0b',1748736040000000);
CREATE TABLE f3nb_registry (
	id INTEGER NOT NULL, 
	revision BIGINT NOT NULL, 
	settings TEXT NOT NULL, 
	default_sample TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "f3nb_registry" VALUES(1,50,'{"min_hit_share": 0.25, "fail_on": ["leakage"]}','f057aad221f3dab38a264ba1d7215223');
CREATE TABLE f3nb_releases (
	id INTEGER NOT NULL, 
	feature TEXT NOT NULL, 
	computation TEXT NOT NULL, 
	type TEXT NOT NULL, 
	lane TEXT NOT NULL, 
	state TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	author TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	sample TEXT NOT NULL, 
	priority INTEGER NOT NULL, 
	place BIGINT NOT NULL, 
	submitted_at BIGINT NOT NULL, 
	lease TEXT, 
	lease_ends BIGINT, 
	live_at BIGINT, 
	replaces INTEGER, 
	cell TEXT, 
	checks TEXT, 
	PRIMARY KEY (id), 
	FOREIGN KEY(digest) REFERENCES f3nb_configs (digest), 
	FOREIGN KEY(sample) REFERENCES f3nb_samples (id)
);
INSERT INTO "f3nb_releases" VALUES(1,'rate','67ed53016284869a13f41daf8fd20154','float','standard','superseded','Release 16 went live.','author','1dae027ba8c8dbc31b797847b42b1aa9','f057aad221f3dab38a264ba1d7215223',2,1748734800000000,1748736000000000,NULL,NULL,1748736008000000,NULL,'week = log.by("user").window("7d")
week.sum(log.clicked) / (week.count() + 1)','[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 11 nodes link.", "figures": {"nodes": 11}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "0 of 11 nodes already run in production; this adds 11, at a cost of 67.", "figures": {"nodes": 11, "new_nodes": 11, "added_cost": 67, "cost_alone": 67, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "expectations", "status": "pass", "message": "Its author''s expectations hold.", "figures": {"null_share": 0.0, "min": 0.0, "max": 0.7142857142857143}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.125}}, {"name": "normalisation", "status": "pass", "message": "At most 0.0% of values are nulled, and 0.0% clipped.", "figures": {"nulled_share": 0.0, "clipped_share": 0.0}}]');
INSERT INTO "f3nb_releases" VALUES(2,'spend','d7ade159152f2fb1b51fc1a534d6167d','float','standard','live','','author','561c36acb72ee3a860add6e2bcf13447','f057aad221f3dab38a264ba1d7215223',0,1748736001000000,1748736001000000,NULL,NULL,1748736010000000,NULL,NULL,'[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 7 nodes link.", "figures": {"nodes": 7}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "5 of 7 nodes already run in production; this adds 2, at a cost of 11.", "figures": {"nodes": 7, "new_nodes": 2, "added_cost": 11, "cost_alone": 54, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.125}}]');
INSERT INTO "f3nb_releases" VALUES(3,'spread','5b6f87cbf526cd8bc901a2fda3dbff4c','float','standard','live','','author','11607e10d76cb10f7918ecced6ecabe5','f057aad221f3dab38a264ba1d7215223',0,1748736001000000,1748736001000000,NULL,NULL,1748736012000000,NULL,NULL,'[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 14 nodes link.", "figures": {"nodes": 14}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "6 of 14 nodes already run in production; this adds 8, at a cost of 50.", "figures": {"nodes": 14, "new_nodes": 8, "added_cost": 50, "cost_alone": 94, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 25.0% of the sample.", "figures": {"null_share": 0.25}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.125}}, {"name": "normalisation", "status": "pass", "message": "At most 0.0% of values are nulled, and 0.0% clipped.", "figures": {"nulled_share": 0.0, "clipped_share": 0.0}}]');
INSERT INTO "f3nb_releases" VALUES(4,'recency','525b9b38f7ffa4efb938c987f3063b41','float','standard','live','','author','9e9155cb9dbb044807d11964d1277ef3','f057aad221f3dab38a264ba1d7215223',0,1748736001000000,1748736001000000,NULL,NULL,1748736014000000,NULL,NULL,'[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 14 nodes link.", "figures": {"nodes": 14}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "6 of 14 nodes already run in production; this adds 8, at a cost of 26.", "figures": {"nodes": 14, "new_nodes": 8, "added_cost": 26, "cost_alone": 70, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 12.5% of the sample.", "figures": {"null_share": 0.125}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.125}}, {"name": "normalisation", "status": "pass", "message": "At most 0.0% of values are nulled, and 0.0% clipped.", "figures": {"nulled_share": 0.0, "clipped_share": 0.0}}]');
INSERT INTO "f3nb_releases" VALUES(5,'variety','b3c8942317c27ad4968bb85cbfe092a7','float','standard','live','','author','bca5cf053cb7a059c0892df253bfdf13','f057aad221f3dab38a264ba1d7215223',0,1748736001000000,1748736001000000,NULL,NULL,1748736016000000,NULL,NULL,'[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 29 nodes link.", "figures": {"nodes": 29}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "7 of 29 nodes already run in production; this adds 22, at a cost of 89.", "figures": {"nodes": 29, "new_nodes": 22, "added_cost": 89, "cost_alone": 134, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.25}}, {"name": "normalisation", "status": "pass", "message": "At most 0.0% of values are nulled, and 0.0% clipped.", "figures": {"nulled_share": 0.0, "clipped_share": 0.0}}]');
INSERT INTO "f3nb_releases" VALUES(6,'dearest','a4c5d55a966c9856ed238f0dd3c10c05','float','standard','live','','author','aa3ba61e9a6a0c20dd5e0ce0d120d939','f057aad221f3dab38a264ba1d7215223',0,1748736001000000,1748736001000000,NULL,NULL,1748736018000000,NULL,NULL,'[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 12 nodes link.", "figures": {"nodes": 12}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "4 of 12 nodes already run in production; this adds 8, at a cost of 55.", "figures": {"nodes": 12, "new_nodes": 8, "added_cost": 55, "cost_alone": 59, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 12.5% of the sample.", "figures": {"null_share": 0.125}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.125}}, {"name": "normalisation", "status": "pass", "message": "At most 0.0% of values are nulled, and 0.0% clipped.", "figures": {"nulled_share": 0.0, "clipped_share": 0.0}}]');
INSERT INTO "f3nb_releases" VALUES(7,'first_seen','74d2ed8b767171b14923644ef77a63bb','datetime','standard','live','','author','7f680c5ff1555918989e97c0f712fa88','f057aad221f3dab38a264ba1d7215223',0,1748736001000000,1748736001000000,NULL,NULL,1748736020000000,NULL,NULL,'[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 7 nodes link.", "figures": {"nodes": 7}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "5 of 7 nodes already run in production; this adds 2, at a cost of 11.", "figures": {"nodes": 7, "new_nodes": 2, "added_cost": 11, "cost_alone": 54, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 12.5% of the sample.", "figures": {"null_share": 0.125}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.125}}]');
INSERT INTO "f3nb_releases" VALUES(8,'last_ads','e5c44df82d20a48a5ae4672101519ae5','list[int]','standard','live','','author','8d1d5af1adf20f0175bcadc1491bd45e','f057aad221f3dab38a264ba1d7215223',0,1748736001000000,1748736001000000,NULL,NULL,1748736022000000,NULL,NULL,'[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 7 nodes link.", "figures": {"nodes": 7}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "5 of 7 nodes already run in production; this adds 2, at a cost of 14.", "figures": {"nodes": 7, "new_nodes": 2, "added_cost": 14, "cost_alone": 57, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.125}}, {"name": "lists", "status": "pass", "message": "Its lists hold 2.5 IDs on average.", "figures": {"mean_length": 2.5, "max_length": 3, "empty_share": 0.125}}]');
INSERT INTO "f3nb_releases" VALUES(9,'top_places','1a0f4fb599ae6f7f180d242845a81fd2','scored[str]','standard','live','','author','852b97da6564265bd1734be0f244a6bb','f057aad221f3dab38a264ba1d7215223',0,1748736001000000,1748736001000000,NULL,NULL,1748736024000000,NULL,NULL,'[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 7 nodes link.", "figures": {"nodes": 7}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "6 of 7 nodes already run in production; this adds 1, at a cost of 18.", "figures": {"nodes": 7, "new_nodes": 1, "added_cost": 18, "cost_alone": 62, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.125}}, {"name": "lists", "status": "pass", "message": "Its lists hold 1.6 IDs on average.", "figures": {"mean_length": 1.625, "max_length": 2, "empty_share": 0.125}}]');
INSERT INTO "f3nb_releases" VALUES(10,'shop','6b292901fd3be00b416a1256570c52f6','str','standard','live','','author','dbdc85f84710297941d691db37344204','f057aad221f3dab38a264ba1d7215223',0,1748736001000000,1748736001000000,NULL,NULL,1748736026000000,NULL,NULL,'[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 7 nodes link.", "figures": {"nodes": 7}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "0 of 7 nodes already run in production; this adds 7, at a cost of 35.", "figures": {"nodes": 7, "new_nodes": 7, "added_cost": 35, "cost_alone": 35, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 25.0% of the sample.", "figures": {"null_share": 0.25}}, {"name": "lookups", "status": "pass", "message": "The lookup in ''ads'' finds a row for 75.0% of the sample.", "figures": {"hit_share": 0.75}}]');
INSERT INTO "f3nb_releases" VALUES(11,'shop_hour','dbd2e3cf22d7e403b2dd568ae87b3d35','int','standard','live','','author','d47fedfcc600ae689732b5d98c8de8bc','f057aad221f3dab38a264ba1d7215223',0,1748736001000000,1748736001000000,NULL,NULL,1748736028000000,NULL,NULL,'[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 10 nodes link.", "figures": {"nodes": 10}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "5 of 10 nodes already run in production; this adds 5, at a cost of 14.", "figures": {"nodes": 10, "new_nodes": 5, "added_cost": 14, "cost_alone": 38, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 25.0% of the sample.", "figures": {"null_share": 0.25}}, {"name": "lookups", "status": "pass", "message": "The lookup in ''ads'' finds a row for 75.0% of the sample.", "figures": {"hit_share": 0.75}}, {"name": "hashes", "status": "pass", "message": "cross(ads.lookup(''shop''), now.hour(), buckets=1000) loses 0.0% of its distinct values to collisions.", "figures": {"collision_share": 0.0}}]');
INSERT INTO "f3nb_releases" VALUES(12,'price_band','4c95f4473928f8bb427aac49eae3a849','int','standard','live','','author','cc808f059f778581413266192e3423e9','f057aad221f3dab38a264ba1d7215223',0,1748736001000000,1748736001000000,NULL,NULL,1748736030000000,NULL,NULL,'[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 9 nodes link.", "figures": {"nodes": 9}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 0, "request_fields": 2}}, {"name": "cost", "status": "pass", "message": "1 of 9 nodes already run in production; this adds 8, at a cost of 8.", "figures": {"nodes": 9, "new_nodes": 8, "added_cost": 8, "cost_alone": 9, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "hashes", "status": "pass", "message": "request(''ad'').hash(buckets=100) loses 0.0% of its distinct values to collisions.", "figures": {"collision_share": 0.0}}]');
INSERT INTO "f3nb_releases" VALUES(13,'unusual','f6246351d99162815fad9124e0723e03','bool','standard','live','','author','f51e24adebfe6b7c0a69e0cac3670c8e','f057aad221f3dab38a264ba1d7215223',0,1748736001000000,1748736001000000,NULL,NULL,1748736032000000,NULL,NULL,'[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 23 nodes link.", "figures": {"nodes": 23}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 2}}, {"name": "cost", "status": "pass", "message": "9 of 23 nodes already run in production; this adds 14, at a cost of 41.", "figures": {"nodes": 23, "new_nodes": 14, "added_cost": 41, "cost_alone": 88, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.125}}]');
INSERT INTO "f3nb_releases" VALUES(14,'broken','b3a3e7f40ec9939f4c342a56c4e33635','float','standard','rejected','There is no column ''absent'' in the sample''s requests. Choose from ''ts'', ''user'', ''ad'', ''price'', ''clicked''.','author','37c28c0f9c9683e2147517f35f0d3eb2','f057aad221f3dab38a264ba1d7215223',0,1748736001000000,1748736001000000,NULL,NULL,NULL,NULL,NULL,'[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 1 nodes link.", "figures": {"nodes": 1}}, {"name": "columns", "status": "fail", "message": "There is no column ''absent'' in the sample''s requests. Choose from ''ts'', ''user'', ''ad'', ''price'', ''clicked''.", "figures": {}}]');
INSERT INTO "f3nb_releases" VALUES(15,'seen','951c990208a840b5cf1a0c89d6568f1e','float','standard','retired','No longer used.','author','8f9ead4fb7f3bd2913a2ece11ccb8d88','f057aad221f3dab38a264ba1d7215223',0,1748736001000000,1748736001000000,NULL,NULL,1748736036000000,NULL,NULL,'[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 6 nodes link.", "figures": {"nodes": 6}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "6 of 6 nodes already run in production; this adds 0, at a cost of 0.", "figures": {"nodes": 6, "new_nodes": 0, "added_cost": 0, "cost_alone": 53, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.125}}]');
INSERT INTO "f3nb_releases" VALUES(16,'rate','1eb3c58c9afc5821ee82f8394fca2315','float','model','live','Restored by a rollback. Clicks fell.','author','89f54ad95962dd9b07f6e2a5e3a1ef18','f057aad221f3dab38a264ba1d7215223',0,1748736041000000,1748736041000000,NULL,NULL,1748736060000000,1,NULL,'[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 11 nodes link.", "figures": {"nodes": 11}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "8 of 11 nodes already run in production; this adds 3, at a cost of 3.", "figures": {"nodes": 11, "new_nodes": 3, "added_cost": 3, "cost_alone": 67, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "expectations", "status": "pass", "message": "Its author''s expectations hold.", "figures": {"null_share": 0.0, "min": 0.0, "max": 0.7132667617689016}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.125}}, {"name": "normalisation", "status": "pass", "message": "At most 0.0% of values are nulled, and 0.0% clipped.", "figures": {"nulled_share": 0.0, "clipped_share": 0.0}}, {"name": "model clicks", "status": "pass", "message": "Model ''clicks'' holds: normalised entropy goes from 7.027 to 7.027 (+0.00%), and the mean prediction moves -0.16%.", "figures": {"old_mean_prediction": 0.32779582403600216, "old_normalised_entropy": 7.026645689446465, "old_auc": 0.5, "old_calibration": 0.6555916480720043, "new_mean_prediction": 0.32727592904120684, "new_normalised_entropy": 7.026865742780728, "new_auc": 0.5, "new_calibration": 0.6545518580824137, "loss_change": 3.131698167082567e-05, "mean_change": -0.0015860330018671069, "rows": 8}}]');
INSERT INTO "f3nb_releases" VALUES(17,'rate','05059f6ae9b3700af688303e93e55fa6','float','model','rolled_back','Rolled back to release 16. Clicks fell.','author','5b5cb1397c8ba4e650700af356b5e056','f057aad221f3dab38a264ba1d7215223',0,1748736054000000,1748736054000000,NULL,NULL,1748736057000000,16,NULL,'[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 11 nodes link.", "figures": {"nodes": 11}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "8 of 11 nodes already run in production; this adds 3, at a cost of 3.", "figures": {"nodes": 11, "new_nodes": 3, "added_cost": 3, "cost_alone": 67, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "expectations", "status": "pass", "message": "Its author''s expectations hold.", "figures": {"null_share": 0.0, "min": 0.0, "max": 0.7122507122507123}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.125}}, {"name": "normalisation", "status": "pass", "message": "At most 0.0% of values are nulled, and 0.0% clipped.", "figures": {"nulled_share": 0.0, "clipped_share": 0.0}}, {"name": "model clicks", "status": "pass", "message": "Model ''clicks'' holds: normalised entropy goes from 7.027 to 7.027 (+0.00%), and the mean prediction moves -0.16%.", "figures": {"old_mean_prediction": 0.32727592904120684, "old_normalised_entropy": 7.026865742780728, "old_auc": 0.5, "old_calibration": 0.6545518580824137, "new_mean_prediction": 0.32675802055746317, "new_normalised_entropy": 7.027087763579946, "new_auc": 0.5, "new_calibration": 0.6535160411149263, "loss_change": 3.159599277181352e-05, "mean_change": -0.0015824826630572593, "rows": 8}}]');
INSERT INTO "f3nb_releases" VALUES(18,'rate','71ec6d4e8981d6dec105a436fe5e5f15','float','model','rejected','Model ''clicks'' would suffer: normalised entropy goes from 7.027 to 7.525 (+7.09%), over the tolerance of 1.00%; the mean prediction moves -72.94%, over the tolerance of 5.00%. Release it under a new name and retrain.','author','62523e87fad50ee631550c848c644ff0','f057aad221f3dab38a264ba1d7215223',0,1748736061000000,1748736061000000,NULL,NULL,NULL,NULL,NULL,'[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 11 nodes link.", "figures": {"nodes": 11}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "8 of 11 nodes already run in production; this adds 3, at a cost of 3.", "figures": {"nodes": 11, "new_nodes": 3, "added_cost": 3, "cost_alone": 67, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "expectations", "status": "pass", "message": "Its author''s expectations hold.", "figures": {"null_share": 0.0, "min": 0.0, "max": 0.19230769230769232}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.125}}, {"name": "normalisation", "status": "pass", "message": "At most 0.0% of values are nulled, and 0.0% clipped.", "figures": {"nulled_share": 0.0, "clipped_share": 0.0}}, {"name": "model clicks", "status": "fail", "message": "Model ''clicks'' would suffer: normalised entropy goes from 7.027 to 7.525 (+7.09%), over the tolerance of 1.00%; the mean prediction moves -72.94%, over the tolerance of 5.00%. Release it under a new name and retrain.", "figures": {"old_mean_prediction": 0.32727592904120684, "old_normalised_entropy": 7.026865742780728, "old_auc": 0.5, "old_calibration": 0.6545518580824137, "new_mean_prediction": 0.0885544354096055, "new_normalised_entropy": 7.524850185815611, "new_auc": 0.5, "new_calibration": 0.177108870819211, "loss_change": 0.07086864346974357, "mean_change": -0.7294196500517588, "rows": 8}}]');
INSERT INTO "f3nb_releases" VALUES(19,'dropped','c051d68d2b29baca8f53d71e7ed2864d','int','standard','cancelled','Cancelled by author.','author','b1a724cbc98cba8482e71018db33fa67','f057aad221f3dab38a264ba1d7215223',0,1748736068000000,1748736068000000,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "f3nb_releases" VALUES(20,'interrupted','74beb545338df9b6a10cef445a196d2e','float','standard','validating','','author','bef786b792c4a34c78df5801dad96244','f057aad221f3dab38a264ba1d7215223',0,1748736070000000,1748736070000000,'ee3d250fa9744a539ca0a248e2f76fb9',1748736101000000,NULL,NULL,NULL,NULL);
INSERT INTO "f3nb_releases" VALUES(21,'rate','9087e975b951fea24aa863cddc440ecd','float','model','queued','','author','0c5d3fcc83eebffc732eddbb04f3df51','f057aad221f3dab38a264ba1d7215223',0,1748736072000000,1748736072000000,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE f3nb_samples (
	id TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "f3nb_samples" VALUES('f057aad221f3dab38a264ba1d7215223');
INSERT INTO "f3nb_samples" VALUES('ab19134e1444badb7d99e4e4ce448b0b');
CREATE TABLE f3nb_transitions (
	id INTEGER NOT NULL, 
	release_id INTEGER NOT NULL, 
	at BIGINT NOT NULL, 
	state TEXT NOT NULL, 
	actor TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	checks TEXT, 
	PRIMARY KEY (id), 
	FOREIGN KEY(release_id) REFERENCES f3nb_releases (id)
);
INSERT INTO "f3nb_transitions" VALUES(1,1,1748736000000000,'queued','author','Submitted.',NULL);
INSERT INTO "f3nb_transitions" VALUES(2,2,1748736001000000,'queued','author','Submitted.',NULL);
INSERT INTO "f3nb_transitions" VALUES(3,3,1748736001000000,'queued','author','Submitted.',NULL);
INSERT INTO "f3nb_transitions" VALUES(4,4,1748736001000000,'queued','author','Submitted.',NULL);
INSERT INTO "f3nb_transitions" VALUES(5,5,1748736001000000,'queued','author','Submitted.',NULL);
INSERT INTO "f3nb_transitions" VALUES(6,6,1748736001000000,'queued','author','Submitted.',NULL);
INSERT INTO "f3nb_transitions" VALUES(7,7,1748736001000000,'queued','author','Submitted.',NULL);
INSERT INTO "f3nb_transitions" VALUES(8,8,1748736001000000,'queued','author','Submitted.',NULL);
INSERT INTO "f3nb_transitions" VALUES(9,9,1748736001000000,'queued','author','Submitted.',NULL);
INSERT INTO "f3nb_transitions" VALUES(10,10,1748736001000000,'queued','author','Submitted.',NULL);
INSERT INTO "f3nb_transitions" VALUES(11,11,1748736001000000,'queued','author','Submitted.',NULL);
INSERT INTO "f3nb_transitions" VALUES(12,12,1748736001000000,'queued','author','Submitted.',NULL);
INSERT INTO "f3nb_transitions" VALUES(13,13,1748736001000000,'queued','author','Submitted.',NULL);
INSERT INTO "f3nb_transitions" VALUES(14,14,1748736001000000,'queued','author','Submitted.',NULL);
INSERT INTO "f3nb_transitions" VALUES(15,15,1748736001000000,'queued','author','Submitted.',NULL);
INSERT INTO "f3nb_transitions" VALUES(16,1,1748736002000000,'validating','worker','',NULL);
INSERT INTO "f3nb_transitions" VALUES(17,1,1748736008000000,'live','worker','','[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 11 nodes link.", "figures": {"nodes": 11}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "0 of 11 nodes already run in production; this adds 11, at a cost of 67.", "figures": {"nodes": 11, "new_nodes": 11, "added_cost": 67, "cost_alone": 67, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "expectations", "status": "pass", "message": "Its author''s expectations hold.", "figures": {"null_share": 0.0, "min": 0.0, "max": 0.7142857142857143}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.125}}, {"name": "normalisation", "status": "pass", "message": "At most 0.0% of values are nulled, and 0.0% clipped.", "figures": {"nulled_share": 0.0, "clipped_share": 0.0}}]');
INSERT INTO "f3nb_transitions" VALUES(18,2,1748736009000000,'validating','worker','',NULL);
INSERT INTO "f3nb_transitions" VALUES(19,2,1748736010000000,'live','worker','','[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 7 nodes link.", "figures": {"nodes": 7}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "5 of 7 nodes already run in production; this adds 2, at a cost of 11.", "figures": {"nodes": 7, "new_nodes": 2, "added_cost": 11, "cost_alone": 54, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.125}}]');
INSERT INTO "f3nb_transitions" VALUES(20,3,1748736011000000,'validating','worker','',NULL);
INSERT INTO "f3nb_transitions" VALUES(21,3,1748736012000000,'live','worker','','[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 14 nodes link.", "figures": {"nodes": 14}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "6 of 14 nodes already run in production; this adds 8, at a cost of 50.", "figures": {"nodes": 14, "new_nodes": 8, "added_cost": 50, "cost_alone": 94, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 25.0% of the sample.", "figures": {"null_share": 0.25}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.125}}, {"name": "normalisation", "status": "pass", "message": "At most 0.0% of values are nulled, and 0.0% clipped.", "figures": {"nulled_share": 0.0, "clipped_share": 0.0}}]');
INSERT INTO "f3nb_transitions" VALUES(22,4,1748736013000000,'validating','worker','',NULL);
INSERT INTO "f3nb_transitions" VALUES(23,4,1748736014000000,'live','worker','','[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 14 nodes link.", "figures": {"nodes": 14}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "6 of 14 nodes already run in production; this adds 8, at a cost of 26.", "figures": {"nodes": 14, "new_nodes": 8, "added_cost": 26, "cost_alone": 70, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 12.5% of the sample.", "figures": {"null_share": 0.125}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.125}}, {"name": "normalisation", "status": "pass", "message": "At most 0.0% of values are nulled, and 0.0% clipped.", "figures": {"nulled_share": 0.0, "clipped_share": 0.0}}]');
INSERT INTO "f3nb_transitions" VALUES(24,5,1748736015000000,'validating','worker','',NULL);
INSERT INTO "f3nb_transitions" VALUES(25,5,1748736016000000,'live','worker','','[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 29 nodes link.", "figures": {"nodes": 29}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "7 of 29 nodes already run in production; this adds 22, at a cost of 89.", "figures": {"nodes": 29, "new_nodes": 22, "added_cost": 89, "cost_alone": 134, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.25}}, {"name": "normalisation", "status": "pass", "message": "At most 0.0% of values are nulled, and 0.0% clipped.", "figures": {"nulled_share": 0.0, "clipped_share": 0.0}}]');
INSERT INTO "f3nb_transitions" VALUES(26,6,1748736017000000,'validating','worker','',NULL);
INSERT INTO "f3nb_transitions" VALUES(27,6,1748736018000000,'live','worker','','[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 12 nodes link.", "figures": {"nodes": 12}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "4 of 12 nodes already run in production; this adds 8, at a cost of 55.", "figures": {"nodes": 12, "new_nodes": 8, "added_cost": 55, "cost_alone": 59, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 12.5% of the sample.", "figures": {"null_share": 0.125}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.125}}, {"name": "normalisation", "status": "pass", "message": "At most 0.0% of values are nulled, and 0.0% clipped.", "figures": {"nulled_share": 0.0, "clipped_share": 0.0}}]');
INSERT INTO "f3nb_transitions" VALUES(28,7,1748736019000000,'validating','worker','',NULL);
INSERT INTO "f3nb_transitions" VALUES(29,7,1748736020000000,'live','worker','','[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 7 nodes link.", "figures": {"nodes": 7}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "5 of 7 nodes already run in production; this adds 2, at a cost of 11.", "figures": {"nodes": 7, "new_nodes": 2, "added_cost": 11, "cost_alone": 54, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 12.5% of the sample.", "figures": {"null_share": 0.125}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.125}}]');
INSERT INTO "f3nb_transitions" VALUES(30,8,1748736021000000,'validating','worker','',NULL);
INSERT INTO "f3nb_transitions" VALUES(31,8,1748736022000000,'live','worker','','[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 7 nodes link.", "figures": {"nodes": 7}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "5 of 7 nodes already run in production; this adds 2, at a cost of 14.", "figures": {"nodes": 7, "new_nodes": 2, "added_cost": 14, "cost_alone": 57, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.125}}, {"name": "lists", "status": "pass", "message": "Its lists hold 2.5 IDs on average.", "figures": {"mean_length": 2.5, "max_length": 3, "empty_share": 0.125}}]');
INSERT INTO "f3nb_transitions" VALUES(32,9,1748736023000000,'validating','worker','',NULL);
INSERT INTO "f3nb_transitions" VALUES(33,9,1748736024000000,'live','worker','','[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 7 nodes link.", "figures": {"nodes": 7}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "6 of 7 nodes already run in production; this adds 1, at a cost of 18.", "figures": {"nodes": 7, "new_nodes": 1, "added_cost": 18, "cost_alone": 62, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.125}}, {"name": "lists", "status": "pass", "message": "Its lists hold 1.6 IDs on average.", "figures": {"mean_length": 1.625, "max_length": 2, "empty_share": 0.125}}]');
INSERT INTO "f3nb_transitions" VALUES(34,10,1748736025000000,'validating','worker','',NULL);
INSERT INTO "f3nb_transitions" VALUES(35,10,1748736026000000,'live','worker','','[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 7 nodes link.", "figures": {"nodes": 7}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "0 of 7 nodes already run in production; this adds 7, at a cost of 35.", "figures": {"nodes": 7, "new_nodes": 7, "added_cost": 35, "cost_alone": 35, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 25.0% of the sample.", "figures": {"null_share": 0.25}}, {"name": "lookups", "status": "pass", "message": "The lookup in ''ads'' finds a row for 75.0% of the sample.", "figures": {"hit_share": 0.75}}]');
INSERT INTO "f3nb_transitions" VALUES(36,11,1748736027000000,'validating','worker','',NULL);
INSERT INTO "f3nb_transitions" VALUES(37,11,1748736028000000,'live','worker','','[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 10 nodes link.", "figures": {"nodes": 10}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "5 of 10 nodes already run in production; this adds 5, at a cost of 14.", "figures": {"nodes": 10, "new_nodes": 5, "added_cost": 14, "cost_alone": 38, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 25.0% of the sample.", "figures": {"null_share": 0.25}}, {"name": "lookups", "status": "pass", "message": "The lookup in ''ads'' finds a row for 75.0% of the sample.", "figures": {"hit_share": 0.75}}, {"name": "hashes", "status": "pass", "message": "cross(ads.lookup(''shop''), now.hour(), buckets=1000) loses 0.0% of its distinct values to collisions.", "figures": {"collision_share": 0.0}}]');
INSERT INTO "f3nb_transitions" VALUES(38,12,1748736029000000,'validating','worker','',NULL);
INSERT INTO "f3nb_transitions" VALUES(39,12,1748736030000000,'live','worker','','[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 9 nodes link.", "figures": {"nodes": 9}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 0, "request_fields": 2}}, {"name": "cost", "status": "pass", "message": "1 of 9 nodes already run in production; this adds 8, at a cost of 8.", "figures": {"nodes": 9, "new_nodes": 8, "added_cost": 8, "cost_alone": 9, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "hashes", "status": "pass", "message": "request(''ad'').hash(buckets=100) loses 0.0% of its distinct values to collisions.", "figures": {"collision_share": 0.0}}]');
INSERT INTO "f3nb_transitions" VALUES(40,13,1748736031000000,'validating','worker','',NULL);
INSERT INTO "f3nb_transitions" VALUES(41,13,1748736032000000,'live','worker','','[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 23 nodes link.", "figures": {"nodes": 23}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 2}}, {"name": "cost", "status": "pass", "message": "9 of 23 nodes already run in production; this adds 14, at a cost of 41.", "figures": {"nodes": 23, "new_nodes": 14, "added_cost": 41, "cost_alone": 88, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.125}}]');
INSERT INTO "f3nb_transitions" VALUES(42,14,1748736033000000,'validating','worker','',NULL);
INSERT INTO "f3nb_transitions" VALUES(43,14,1748736034000000,'rejected','worker','There is no column ''absent'' in the sample''s requests. Choose from ''ts'', ''user'', ''ad'', ''price'', ''clicked''.','[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 1 nodes link.", "figures": {"nodes": 1}}, {"name": "columns", "status": "fail", "message": "There is no column ''absent'' in the sample''s requests. Choose from ''ts'', ''user'', ''ad'', ''price'', ''clicked''.", "figures": {}}]');
INSERT INTO "f3nb_transitions" VALUES(44,15,1748736035000000,'validating','worker','',NULL);
INSERT INTO "f3nb_transitions" VALUES(45,15,1748736036000000,'live','worker','','[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 6 nodes link.", "figures": {"nodes": 6}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "6 of 6 nodes already run in production; this adds 0, at a cost of 0.", "figures": {"nodes": 6, "new_nodes": 0, "added_cost": 0, "cost_alone": 53, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.125}}]');
INSERT INTO "f3nb_transitions" VALUES(46,16,1748736041000000,'queued','author','Submitted.',NULL);
INSERT INTO "f3nb_transitions" VALUES(47,16,1748736043000000,'validating','worker','',NULL);
INSERT INTO "f3nb_transitions" VALUES(48,1,1748736050000000,'superseded','worker','Release 16 went live.',NULL);
INSERT INTO "f3nb_transitions" VALUES(49,16,1748736050000000,'live','worker','','[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 11 nodes link.", "figures": {"nodes": 11}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "8 of 11 nodes already run in production; this adds 3, at a cost of 3.", "figures": {"nodes": 11, "new_nodes": 3, "added_cost": 3, "cost_alone": 67, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "expectations", "status": "pass", "message": "Its author''s expectations hold.", "figures": {"null_share": 0.0, "min": 0.0, "max": 0.7132667617689016}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.125}}, {"name": "normalisation", "status": "pass", "message": "At most 0.0% of values are nulled, and 0.0% clipped.", "figures": {"nulled_share": 0.0, "clipped_share": 0.0}}, {"name": "model clicks", "status": "pass", "message": "Model ''clicks'' holds: normalised entropy goes from 7.027 to 7.027 (+0.00%), and the mean prediction moves -0.16%.", "figures": {"old_mean_prediction": 0.32779582403600216, "old_normalised_entropy": 7.026645689446465, "old_auc": 0.5, "old_calibration": 0.6555916480720043, "new_mean_prediction": 0.32727592904120684, "new_normalised_entropy": 7.026865742780728, "new_auc": 0.5, "new_calibration": 0.6545518580824137, "loss_change": 3.131698167082567e-05, "mean_change": -0.0015860330018671069, "rows": 8}}]');
INSERT INTO "f3nb_transitions" VALUES(50,17,1748736054000000,'queued','author','Submitted.',NULL);
INSERT INTO "f3nb_transitions" VALUES(51,17,1748736056000000,'validating','worker','',NULL);
INSERT INTO "f3nb_transitions" VALUES(52,16,1748736057000000,'superseded','worker','Release 17 went live.',NULL);
INSERT INTO "f3nb_transitions" VALUES(53,17,1748736057000000,'live','worker','','[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 11 nodes link.", "figures": {"nodes": 11}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "8 of 11 nodes already run in production; this adds 3, at a cost of 3.", "figures": {"nodes": 11, "new_nodes": 3, "added_cost": 3, "cost_alone": 67, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "expectations", "status": "pass", "message": "Its author''s expectations hold.", "figures": {"null_share": 0.0, "min": 0.0, "max": 0.7122507122507123}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.125}}, {"name": "normalisation", "status": "pass", "message": "At most 0.0% of values are nulled, and 0.0% clipped.", "figures": {"nulled_share": 0.0, "clipped_share": 0.0}}, {"name": "model clicks", "status": "pass", "message": "Model ''clicks'' holds: normalised entropy goes from 7.027 to 7.027 (+0.00%), and the mean prediction moves -0.16%.", "figures": {"old_mean_prediction": 0.32727592904120684, "old_normalised_entropy": 7.026865742780728, "old_auc": 0.5, "old_calibration": 0.6545518580824137, "new_mean_prediction": 0.32675802055746317, "new_normalised_entropy": 7.027087763579946, "new_auc": 0.5, "new_calibration": 0.6535160411149263, "loss_change": 3.159599277181352e-05, "mean_change": -0.0015824826630572593, "rows": 8}}]');
INSERT INTO "f3nb_transitions" VALUES(54,17,1748736060000000,'rolled_back','author','Rolled back to release 16. Clicks fell.',NULL);
INSERT INTO "f3nb_transitions" VALUES(55,16,1748736060000000,'live','author','Restored by a rollback. Clicks fell.',NULL);
INSERT INTO "f3nb_transitions" VALUES(56,18,1748736061000000,'queued','author','Submitted.',NULL);
INSERT INTO "f3nb_transitions" VALUES(57,18,1748736063000000,'validating','worker','',NULL);
INSERT INTO "f3nb_transitions" VALUES(58,18,1748736064000000,'rejected','worker','Model ''clicks'' would suffer: normalised entropy goes from 7.027 to 7.525 (+7.09%), over the tolerance of 1.00%; the mean prediction moves -72.94%, over the tolerance of 5.00%. Release it under a new name and retrain.','[{"name": "config", "status": "pass", "message": "Its IDs verify, and its 11 nodes link.", "figures": {"nodes": 11}}, {"name": "columns", "status": "pass", "message": "The sample has its sources, columns and request fields, in its types.", "figures": {"sources": 1, "request_fields": 1}}, {"name": "cost", "status": "pass", "message": "8 of 11 nodes already run in production; this adds 3, at a cost of 3.", "figures": {"nodes": 11, "new_nodes": 3, "added_cost": 3, "cost_alone": 67, "budget": 100000.0}}, {"name": "runs", "status": "pass", "message": "It ran on 8 requests.", "figures": {"rows": 8}}, {"name": "parity", "status": "pass", "message": "score equals backfill on 5 requests.", "figures": {"rows": 5}}, {"name": "expectations", "status": "pass", "message": "Its author''s expectations hold.", "figures": {"null_share": 0.0, "min": 0.0, "max": 0.19230769230769232}}, {"name": "values", "status": "pass", "message": "It is null for 0.0% of the sample.", "figures": {"null_share": 0.0}}, {"name": "windows", "status": "pass", "message": "Every window ends before the request.", "figures": {"empty_share": 0.125}}, {"name": "normalisation", "status": "pass", "message": "At most 0.0% of values are nulled, and 0.0% clipped.", "figures": {"nulled_share": 0.0, "clipped_share": 0.0}}, {"name": "model clicks", "status": "fail", "message": "Model ''clicks'' would suffer: normalised entropy goes from 7.027 to 7.525 (+7.09%), over the tolerance of 1.00%; the mean prediction moves -72.94%, over the tolerance of 5.00%. Release it under a new name and retrain.", "figures": {"old_mean_prediction": 0.32727592904120684, "old_normalised_entropy": 7.026865742780728, "old_auc": 0.5, "old_calibration": 0.6545518580824137, "new_mean_prediction": 0.0885544354096055, "new_normalised_entropy": 7.524850185815611, "new_auc": 0.5, "new_calibration": 0.177108870819211, "loss_change": 0.07086864346974357, "mean_change": -0.7294196500517588, "rows": 8}}]');
INSERT INTO "f3nb_transitions" VALUES(59,15,1748736067000000,'retired','author','No longer used.',NULL);
INSERT INTO "f3nb_transitions" VALUES(60,19,1748736068000000,'queued','author','Submitted.',NULL);
INSERT INTO "f3nb_transitions" VALUES(61,19,1748736069000000,'cancelled','author','Cancelled by author.',NULL);
INSERT INTO "f3nb_transitions" VALUES(62,20,1748736070000000,'queued','author','Submitted.',NULL);
INSERT INTO "f3nb_transitions" VALUES(63,20,1748736071000000,'validating','worker','',NULL);
INSERT INTO "f3nb_transitions" VALUES(64,21,1748736072000000,'queued','author','Submitted.',NULL);
CREATE TABLE f3nb_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT f3nb_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "f3nb_version" VALUES('1');
CREATE INDEX f3nb_releases_by_feature ON f3nb_releases (feature, state);
CREATE INDEX f3nb_releases_in_order ON f3nb_releases (state, lane, place, id);
CREATE UNIQUE INDEX f3nb_one_live ON f3nb_releases (feature) WHERE state = 'live';
CREATE UNIQUE INDEX f3nb_one_unfinished ON f3nb_releases (feature) WHERE state IN ('queued', 'validating');
CREATE INDEX f3nb_transitions_by_release ON f3nb_transitions (release_id);
CREATE TRIGGER f3nb_no_update BEFORE update ON f3nb_transitions FOR EACH ROW BEGIN SELECT RAISE(ABORT, 'The history is append-only.'); END;
CREATE TRIGGER f3nb_no_delete BEFORE delete ON f3nb_transitions FOR EACH ROW BEGIN SELECT RAISE(ABORT, 'The history is append-only.'); END;
CREATE INDEX f3nb_models_by_feature ON f3nb_model_features (feature);
COMMIT;
