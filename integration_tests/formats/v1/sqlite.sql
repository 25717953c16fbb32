BEGIN TRANSACTION;
CREATE TABLE "memtools_heads" (user_id text NOT NULL PRIMARY KEY, head text);
INSERT INTO "memtools_heads" VALUES('store','["b6ca9d78d90f52d9",7,"",{}]');
INSERT INTO "memtools_heads" VALUES('ann','["1c925ee84be24b15",48,"1c00f9a1",{"memory":2}]');
INSERT INTO "memtools_heads" VALUES('b:ob {記憶}0000','["af1b9cc2867beb3e",6,"1c00f9a1",{}]');
INSERT INTO "memtools_heads" VALUES('','["35f32664ba5f1d3e",3,"1c00f9a1",{}]');
CREATE TABLE "memtools_jobs" (
    user_id text NOT NULL, kind text NOT NULL, key text NOT NULL,
    due_at double precision NOT NULL, version bigint NOT NULL DEFAULT 1, state text NOT NULL DEFAULT '',
    PRIMARY KEY (user_id, kind, key));
INSERT INTO "memtools_jobs" VALUES('ann','expire-records','',1800001000.0,1,'');
INSERT INTO "memtools_jobs" VALUES('ann','expire-session','brief',1800001000.0,1,'');
INSERT INTO "memtools_jobs" VALUES('b:ob {記憶}0000','extract','s',1.0e+15,1,'["",0.0,2,"UnusableReply: The chat model''s reply was not valid JSON: Expecting value: line 1 column 1 (char 0)"]');
INSERT INTO "memtools_jobs" VALUES('ann','extract','queued',1800000030.0,1,'');
INSERT INTO "memtools_jobs" VALUES('ann','index','queued',1800000002.0,1,'');
CREATE TABLE "memtools_messages" (
    user_id text NOT NULL, session_id text NOT NULL, seq bigint NOT NULL, turn bigint NOT NULL,
    turn_id text NOT NULL, key text NOT NULL, at double precision NOT NULL, author text, body text NOT NULL,
    PRIMARY KEY (user_id, session_id, seq));
INSERT INTO "memtools_messages" VALUES('ann','pets',1,1,'eb291daa8614c2987b','0',1709251200.0,NULL,'{"type":"human","content":"My parrot is called Kiwi","id":"parrot","$extract":1}');
INSERT INTO "memtools_messages" VALUES('ann','pets',2,2,'eb291daa8614c2987b','1',1709251200.0,NULL,'{"type":"ai","content":"","id":"call","tool_calls":[{"name":"note","args":{"pet":"Kiwi"},"id":"c1","type":"tool_call"}],"$extract":1}');
INSERT INTO "memtools_messages" VALUES('ann','pets',3,3,'eb291daa8614c2987b','2',1709251200.0,NULL,'{"type":"tool","content":"col1\u0000col2","id":"result","tool_call_id":"c1","artifact":{"raw":"/w=="},"status":"error","$types":[[["artifact","raw"],"bytes"]],"$extract":1}');
INSERT INTO "memtools_messages" VALUES('ann','pets',4,4,'eb291daa8614c2987b','3',1709251200.0,NULL,'{"type":"ai","content":"Noted \ud83d","id":"reply","$extract":1}');
INSERT INTO "memtools_messages" VALUES('ann','pets',6,6,'c8e08bb4f926728784','0',1800000000.0,NULL,'{"type":"human","content":"more 0"}');
INSERT INTO "memtools_messages" VALUES('ann','pets',7,7,'c8e08bb4f926728784','1',1800000000.0,NULL,'{"type":"human","content":"more 1"}');
INSERT INTO "memtools_messages" VALUES('ann','pets',8,8,'c8e08bb4f926728784','2',1800000000.0,NULL,'{"type":"human","content":"more 2"}');
INSERT INTO "memtools_messages" VALUES('ann','pets',9,9,'c8e08bb4f926728784','3',1800000000.0,NULL,'{"type":"human","content":"more 3"}');
INSERT INTO "memtools_messages" VALUES('ann','pets',10,10,'c8e08bb4f926728784','4',1800000000.0,NULL,'{"type":"human","content":"more 4"}');
INSERT INTO "memtools_messages" VALUES('ann','pets',11,11,'c8e08bb4f926728784','5',1800000000.0,NULL,'{"type":"human","content":"more 5"}');
INSERT INTO "memtools_messages" VALUES('ann','pets',12,12,'c8e08bb4f926728784','6',1800000000.0,NULL,'{"type":"human","content":"more 6"}');
INSERT INTO "memtools_messages" VALUES('ann','pets',13,13,'c8e08bb4f926728784','7',1800000000.0,NULL,'{"type":"human","content":"more 7"}');
INSERT INTO "memtools_messages" VALUES('ann','pets',14,14,'c8e08bb4f926728784','8',1800000000.0,NULL,'{"type":"human","content":"more 8"}');
INSERT INTO "memtools_messages" VALUES('ann','pets',15,15,'c8e08bb4f926728784','9',1800000000.0,NULL,'{"type":"human","content":"more 9"}');
INSERT INTO "memtools_messages" VALUES('ann','pets',16,16,'c8e08bb4f926728784','10',1800000000.0,NULL,'{"type":"human","content":"more 10"}');
INSERT INTO "memtools_messages" VALUES('ann','pets',17,17,'c8e08bb4f926728784','11',1800000000.0,NULL,'{"type":"human","content":"more 11"}');
INSERT INTO "memtools_messages" VALUES('ann','pets',18,18,'c8e08bb4f926728784','12',1800000000.0,NULL,'{"type":"human","content":"more 12"}');
INSERT INTO "memtools_messages" VALUES('ann','pets',19,19,'c8e08bb4f926728784','13',1800000000.0,NULL,'{"type":"human","content":"more 13"}');
INSERT INTO "memtools_messages" VALUES('ann','pets',20,20,'c8e08bb4f926728784','14',1800000000.0,NULL,'{"type":"human","content":"more 14"}');
INSERT INTO "memtools_messages" VALUES('ann','pets',21,21,'c8e08bb4f926728784','15',1800000000.0,NULL,'{"type":"human","content":"more 15"}');
INSERT INTO "memtools_messages" VALUES('ann','pets',22,22,'c8e08bb4f926728784','16',1800000000.0,NULL,'{"type":"human","content":"more 16"}');
INSERT INTO "memtools_messages" VALUES('ann','pets',23,23,'c8e08bb4f926728784','17',1800000000.0,NULL,'{"type":"human","content":"more 17"}');
INSERT INTO "memtools_messages" VALUES('ann','pets',24,24,'c8e08bb4f926728784','18',1800000000.0,NULL,'{"type":"human","content":"more 18"}');
INSERT INTO "memtools_messages" VALUES('ann','pets',25,25,'c8e08bb4f926728784','19',1800000000.0,NULL,'{"type":"human","content":"more 19"}');
INSERT INTO "memtools_messages" VALUES('ann','pets',26,26,'c8e08bb4f926728784','20',1800000000.0,NULL,'{"type":"human","content":"more 20"}');
INSERT INTO "memtools_messages" VALUES('ann','pets',27,27,'c8e08bb4f926728784','21',1800000000.0,NULL,'{"type":"human","content":"more 21"}');
INSERT INTO "memtools_messages" VALUES('ann','pets',28,28,'c8e08bb4f926728784','22',1800000000.0,NULL,'{"type":"human","content":"more 22"}');
INSERT INTO "memtools_messages" VALUES('ann','pets',29,29,'c8e08bb4f926728784','23',1800000000.0,NULL,'{"type":"human","content":"more 23"}');
INSERT INTO "memtools_messages" VALUES('ann','brief',1,1,'38c3eb3e5f7c15ebb9','0',1800000000.0,'b:ob {記憶}0000','{"type":"human","content":"a visit"}');
INSERT INTO "memtools_messages" VALUES('','group',1,1,'10117c3bdcc388eebe','0',1800000000.0,'ann','{"type":"human","content":"hello all"}');
INSERT INTO "memtools_messages" VALUES('b:ob {記憶}0000','s',1,1,'851b032c30f22d4f36','0',1800000000.0,NULL,'{"type":"human","content":"this one will fail","$extract":1}');
INSERT INTO "memtools_messages" VALUES('ann','queued',1,1,'1ca607504042483553','0',1799999999.0,NULL,'{"type":"human","content":"gate code ZEBRA","$extract":1}');
INSERT INTO "memtools_messages" VALUES('ann','queued',2,2,'1ca607504042483553','1',1799999999.0,NULL,'{"type":"human","content":"I row on Sundays","$extract":1}');
CREATE TABLE "memtools_meta" (name text PRIMARY KEY, value text NOT NULL);
INSERT INTO "memtools_meta" VALUES('format','1');
CREATE TABLE "memtools_records" (
    user_id text NOT NULL, space text NOT NULL, collection text NOT NULL, id text NOT NULL,
    rev bigint NOT NULL, expires_at double precision, terms blob NOT NULL, body text NOT NULL, embedding blob,
    PRIMARY KEY (user_id, space, collection, id));
INSERT INTO "memtools_records" VALUES('store','setting','views','profile',1,NULL,X'','{"name":"profile","instructions":"Describe them.","group_by":["user"],"across_users":false,"schema":null,"refresh":"continuous","collection":null,"filter":null,"topics":null,"kind":null,"session_id":null,"max_age":null,"max_memories":300,"description":null,"enabled":true,"revision":"7898cef8"}',NULL);
INSERT INTO "memtools_records" VALUES('store','setting','views','everyone',2,NULL,X'','{"name":"everyone","instructions":"Summarise what these memories say, briefly and without adding anything.","group_by":[],"across_users":true,"schema":null,"refresh":"continuous","collection":null,"filter":null,"topics":null,"kind":null,"session_id":null,"max_age":null,"max_memories":300,"description":null,"enabled":true,"revision":"a4fe48bc"}',NULL);
INSERT INTO "memtools_records" VALUES('ann','collection','-','work',1,NULL,X'','{"created_at":1800000000.0,"parent":null}',NULL);
INSERT INTO "memtools_records" VALUES('ann','collection','-','old',3,NULL,X'','{"created_at":1800000000.0,"parent":"work","archived":true}',NULL);
INSERT INTO "memtools_records" VALUES('store','setting','embedding','embedding',3,NULL,X'','["1c00f9a1","words",8,null,false]',NULL);
INSERT INTO "memtools_records" VALUES('ann','collection','-','knowledge',4,NULL,X'','{"created_at":1800000000.0}',NULL);
INSERT INTO "memtools_records" VALUES('ann','version','knowledge','teav000000001',6,NULL,X'','{"created_at":1800000000.0,"text":"Likes green tea","metadata":{"cups":2},"topics":["Food"],"sources":[{"document":"form.pdf","captured_at":1800000000.0}]}',NULL);
INSERT INTO "memtools_records" VALUES('ann','memory','','1',8,NULL,X'','[1,[5]]',NULL);
INSERT INTO "memtools_records" VALUES('ann','memory','knowledge','tea',7,NULL,X'B34063AC28BA8589B2D7868E','{"created_at":1800000000.0,"text":"Likes black tea","metadata":{"cups":2},"topics":["Food"],"sources":[{"document":"form.pdf","captured_at":1800000000.0}],"kind":"episodic","session_id":"pets","version":2,"updated_at":1800000000.0}',X'0000000000000000000000003ACD133F00000000000000003ACD133F3ACD133F');
INSERT INTO "memtools_records" VALUES('ann','memory','work','key',9,1800001000.0,X'E3149D3F954F44279E3A973237A4DFE9F37BCC9EC28DB9BCFE378D4E95259155C617202951FC1227FF19F02CE1961FCF61E99055A73EEF63736E2255429836E0A824C5E9BD1E03BDD4B2DD8C','{"created_at":1800000000.0,"text":"仓库的备用钥匙在前台"}',X'000000000000000000000000000000000000803F000000000000000000000000');
INSERT INTO "memtools_records" VALUES('ann','forgotten','-','36d943b3500bd377',12,NULL,X'9800000094080000B60D0000','1800000000.0',NULL);
INSERT INTO "memtools_records" VALUES('ann','memory','','2',13,NULL,X'','[2,[10]]',NULL);
INSERT INTO "memtools_records" VALUES('b:ob {記憶}0000','collection','-','knowledge',1,NULL,X'','{"created_at":1800000000.0}',NULL);
INSERT INTO "memtools_records" VALUES('b:ob {記憶}0000','memory','knowledge','bike',2,NULL,X'D07C3D9B43BEB7E8EB04BB18','{"created_at":1800000000.0,"text":"Rides a bicycle"}',X'3ACD133F000000003ACD133F0000000000000000000000003ACD133F00000000');
INSERT INTO "memtools_records" VALUES('','collection','-','knowledge',1,NULL,X'','{"created_at":1800000000.0}',NULL);
INSERT INTO "memtools_records" VALUES('','memory','knowledge','hours',2,NULL,X'A48370A470A11AB97D7C1D7B','{"created_at":1800000000.0,"text":"Open from nine"}',X'3ACD133F3ACD133F000000000000000000000000000000003ACD133F00000000');
INSERT INTO "memtools_records" VALUES('ann','graph-item','.prefs.','.theme',14,NULL,X'','{"namespace":["prefs"],"key":"theme","value":{"dark":true},"created_at":1800000000.0,"updated_at":1800000000.0,"serial":0,"ttl":null,"fields":["$"],"model":"1c00f9a1","vectors":["AAAAAAAAAAAAAAAAAAAAAAAAAADzBDU/AAAAAPMENT8="]}',NULL);
INSERT INTO "memtools_records" VALUES('ann','membership','guests','b:ob {記憶}0000',15,NULL,X'','{}',NULL);
INSERT INTO "memtools_records" VALUES('b:ob {記憶}0000','membership','ann','brief',3,NULL,X'','{}',NULL);
INSERT INTO "memtools_records" VALUES('ann','membership','nobody','group',16,NULL,X'','{}',NULL);
INSERT INTO "memtools_records" VALUES('store','progress','scrub','-',5,NULL,X'','null',NULL);
INSERT INTO "memtools_records" VALUES('ann','progress','index','pets',17,NULL,X'','["-1952122785877702285",29,1,"1c00f9a1"]',NULL);
INSERT INTO "memtools_records" VALUES('ann','message','pets','000000000001',18,NULL,X'8DCE53B8FBE4FC3D97E2EA3C3E2F8ECC7C6975DE','["-1952122785877702285",1,1,1709251200.0,null,true,4]',X'0000283B283B0000283B283B283B0000');
INSERT INTO "memtools_records" VALUES('ann','message','pets','000000000004',19,NULL,X'14FABDCF','["-1952122785877702285",4,4,1709251200.0,null,false,0]',X'00000000000000000038000000000000');
INSERT INTO "memtools_records" VALUES('ann','message','pets','000000000006',20,NULL,X'7CF2528B21DFDBF4','["-1952122785877702285",6,6,1800000000.0,null,true,0]',X'A839000000000000A839000000000000');
INSERT INTO "memtools_records" VALUES('ann','message','pets','000000000007',21,NULL,X'7CF2528BB7EFDC83','["-1952122785877702285",7,7,1800000000.0,null,true,0]',X'00000000000000000038000000000000');
INSERT INTO "memtools_records" VALUES('ann','message','pets','000000000008',22,NULL,X'7CF2528B0DBED51A','["-1952122785877702285",8,8,1800000000.0,null,true,0]',X'0000000000000000A8390000A8390000');
INSERT INTO "memtools_records" VALUES('ann','message','pets','000000000009',23,NULL,X'7CF2528B9B8ED26D','["-1952122785877702285",9,9,1800000000.0,null,true,0]',X'0000000000000000A8390000A8390000');
INSERT INTO "memtools_records" VALUES('ann','message','pets','000000000010',24,NULL,X'7CF2528B381BB6F3','["-1952122785877702285",10,10,1800000000.0,null,true,0]',X'0000000000000000A8390000A8390000');
INSERT INTO "memtools_records" VALUES('ann','message','pets','000000000011',25,NULL,X'7CF2528BAE2BB184','["-1952122785877702285",11,11,1800000000.0,null,true,0]',X'000000000000A839A839000000000000');
INSERT INTO "memtools_records" VALUES('ann','message','pets','000000000012',26,NULL,X'7CF2528B147AB81D','["-1952122785877702285",12,12,1800000000.0,null,true,0]',X'00000000000000000038000000000000');
INSERT INTO "memtools_records" VALUES('ann','message','pets','000000000013',27,NULL,X'7CF2528B824ABF6A','["-1952122785877702285",13,13,1800000000.0,null,true,0]',X'0000A83900000000A839000000000000');
INSERT INTO "memtools_records" VALUES('ann','message','pets','000000000014',28,NULL,X'7CF2528B135700FA','["-1952122785877702285",14,14,1800000000.0,null,true,0]',X'0000000000000000A8390000A8390000');
INSERT INTO "memtools_records" VALUES('ann','message','pets','000000000015',29,NULL,X'7CF2528B8567078D','["-1952122785877702285",15,15,1800000000.0,null,true,0]',X'A839000000000000A839000000000000');
INSERT INTO "memtools_records" VALUES('ann','message','pets','000000000016',30,NULL,X'7CF2528BE1255DA1','["-1952122785877702285",16,16,1800000000.0,null,true,0]',X'A839000000000000A839000000000000');
INSERT INTO "memtools_records" VALUES('ann','message','pets','000000000017',31,NULL,X'7CF2528B77155AD6','["-1952122785877702285",17,17,1800000000.0,null,true,0]',X'00000000A8390000A839000000000000');
INSERT INTO "memtools_records" VALUES('ann','message','pets','000000000018',32,NULL,X'7CF2528BCD44534F','["-1952122785877702285",18,18,1800000000.0,null,true,0]',X'000000000000A839A839000000000000');
INSERT INTO "memtools_records" VALUES('ann','message','pets','000000000019',33,NULL,X'7CF2528B5B745438','["-1952122785877702285",19,19,1800000000.0,null,true,0]',X'0000000000000000A8390000A8390000');
INSERT INTO "memtools_records" VALUES('ann','message','pets','000000000020',34,NULL,X'7CF2528BF8E130A6','["-1952122785877702285",20,20,1800000000.0,null,true,0]',X'0000000000000000A8390000A8390000');
INSERT INTO "memtools_records" VALUES('ann','message','pets','000000000021',35,NULL,X'7CF2528B6ED137D1','["-1952122785877702285",21,21,1800000000.0,null,true,0]',X'0000000000000000A839A83900000000');
INSERT INTO "memtools_records" VALUES('ann','message','pets','000000000022',36,NULL,X'7CF2528BD4803E48','["-1952122785877702285",22,22,1800000000.0,null,true,0]',X'0000000000000000A8390000A8390000');
INSERT INTO "memtools_records" VALUES('ann','message','pets','000000000023',37,NULL,X'7CF2528B42B0393F','["-1952122785877702285",23,23,1800000000.0,null,true,0]',X'0000000000000000A839A83900000000');
INSERT INTO "memtools_records" VALUES('ann','message','pets','000000000024',38,NULL,X'7CF2528BD3AD86AF','["-1952122785877702285",24,24,1800000000.0,null,true,0]',X'0000000000000000A839A83900000000');
INSERT INTO "memtools_records" VALUES('ann','message','pets','000000000025',39,NULL,X'7CF2528B459D81D8','["-1952122785877702285",25,25,1800000000.0,null,true,0]',X'00000000000000000038000000000000');
INSERT INTO "memtools_records" VALUES('ann','message','pets','000000000026',40,NULL,X'7CF2528B2276708A','["-1952122785877702285",26,26,1800000000.0,null,true,0]',X'0000000000000000A8390000A8390000');
INSERT INTO "memtools_records" VALUES('ann','message','pets','000000000027',41,NULL,X'7CF2528BB44677FD','["-1952122785877702285",27,27,1800000000.0,null,true,0]',X'0000000000000000A839A83900000000');
INSERT INTO "memtools_records" VALUES('ann','message','pets','000000000028',42,NULL,X'7CF2528B0E177E64','["-1952122785877702285",28,28,1800000000.0,null,true,0]',X'0000A83900000000A839000000000000');
INSERT INTO "memtools_records" VALUES('ann','message','pets','000000000029',43,NULL,X'7CF2528B98277913','["-1952122785877702285",29,29,1800000000.0,null,true,0]',X'000000000000A839A839000000000000');
INSERT INTO "memtools_records" VALUES('ann','progress','index','brief',44,NULL,X'','["8256138118010801104",1,0,"1c00f9a1"]',NULL);
INSERT INTO "memtools_records" VALUES('ann','message','brief','000000000001',45,NULL,X'43BEB7E839E97E43','["8256138118010801104",1,1,1800000000.0,"b:ob {記憶}\u0000",true,0]',X'00000000003800000000000000000000');
INSERT INTO "memtools_records" VALUES('b:ob {記憶}0000','progress','index','s',4,NULL,X'','["-6101530629488765988",1,0,"1c00f9a1"]',NULL);
INSERT INTO "memtools_records" VALUES('b:ob {記憶}0000','message','s','000000000001',5,NULL,X'2782EEFEF1866C7A4EBEE61D492B2786','["-6101530629488765988",1,1,1800000000.0,null,true,0]',X'00380038000000000000003800000038');
INSERT INTO "memtools_records" VALUES('ann','progress','extract','pets',46,NULL,X'','["-1952122785877702285",29,1,""]',NULL);
INSERT INTO "memtools_records" VALUES('ann','memory','knowledge','knowledge-1798893935805-04vnnl',47,NULL,X'8DCE53B8FBE4FC3D97E2EA3C3E2F8ECC7C6975DE','{"created_at":1709251200.0,"text":"My parrot is called Kiwi","session_id":"pets","sources":[{"session":"pets","epoch":"-1952122785877702285","seqs":[1],"message_ids":["parrot"],"said_at":1709251200.0,"captured_at":1800000000.0}]}',X'000000002EF9E43E2EF9E43E000000002EF9E43E2EF9E43E2EF9E43E00000000');
INSERT INTO "memtools_records" VALUES('ann','view','profile','a36f9accd7d3753186',48,NULL,X'','{"text":"<stored_facts>\n- [2024-03-01] My parrot is called Kiwi\n- [2027-01-15] Likes black tea\n- [2027-01-15] 仓库的备用钥匙在前台\n</stored_facts>","data":null,"sources":[["ann","knowledge","knowledge-1798893935805-04vnnl",1709251200.0],["ann","knowledge","tea",1800000000.0],["ann","work","key",1800000000.0]],"truncated":false,"fingerprint":"32b53c4773433abd5e","revision":"7898cef8","refreshed_at":1800000000.0}',NULL);
INSERT INTO "memtools_records" VALUES('b:ob {記憶}0000','view','profile','a36f9accd7d3753186',6,NULL,X'','{"text":"<stored_facts>\n- [2027-01-15] Rides a bicycle\n</stored_facts>","data":null,"sources":[["b:ob {記憶}\u00010000","knowledge","bike",1800000000.0]],"truncated":false,"fingerprint":"2b39d1dc9d416060d6","revision":"7898cef8","refreshed_at":1800000000.0}',NULL);
INSERT INTO "memtools_records" VALUES('','view','profile','a36f9accd7d3753186',3,NULL,X'','{"text":"<stored_facts>\n- [2027-01-15] Open from nine\n</stored_facts>","data":null,"sources":[["","knowledge","hours",1800000000.0]],"truncated":false,"fingerprint":"072a5715c095f44429","revision":"7898cef8","refreshed_at":1800000000.0}',NULL);
INSERT INTO "memtools_records" VALUES('store','view','everyone','a36f9accd7d3753186',7,NULL,X'','{"text":"<stored_facts>\n- [2024-03-01] My parrot is called Kiwi\n- [2027-01-15] Likes black tea\n- [2027-01-15] 仓库的备用钥匙在前台\n- [2027-01-15] Rides a bicycle\n</stored_facts>","data":null,"sources":[["ann","knowledge","knowledge-1798893935805-04vnnl",1709251200.0],["ann","knowledge","tea",1800000000.0],["ann","work","key",1800000000.0],["b:ob {記憶}\u00010000","knowledge","bike",1800000000.0]],"truncated":false,"fingerprint":"cb736a0150c4c96c9e","revision":"a4fe48bc","refreshed_at":1800000000.0}',NULL);
CREATE TABLE "memtools_sessions" (
    user_id text NOT NULL, session_id text NOT NULL, epoch text NOT NULL,
    last_seq bigint NOT NULL, user_messages bigint NOT NULL, edits bigint NOT NULL DEFAULT 0,
    created_at double precision NOT NULL, updated_at double precision NOT NULL, expires_at double precision,
    summary text,
    PRIMARY KEY (user_id, session_id));
INSERT INTO "memtools_sessions" VALUES('ann','pets','-1952122785877702285',29,26,1,1800000000.0,1800000000.0,NULL,'["They spoke of a parrot.",[28,28]]');
INSERT INTO "memtools_sessions" VALUES('ann','brief','8256138118010801104',1,1,0,1800000000.0,1800000000.0,1800001000.0,NULL);
INSERT INTO "memtools_sessions" VALUES('','group','8977544125084450299',1,1,0,1800000000.0,1800000000.0,NULL,NULL);
INSERT INTO "memtools_sessions" VALUES('b:ob {記憶}0000','s','-6101530629488765988',1,1,0,1800000000.0,1800000000.0,NULL,NULL);
INSERT INTO "memtools_sessions" VALUES('ann','queued','-8237049170039104688',2,2,0,1800000000.0,1800000000.0,NULL,NULL);
CREATE INDEX memtools_records_by_rev ON "memtools_records" (user_id, space, rev) WHERE rev <> 0;
CREATE INDEX memtools_records_by_expiry ON "memtools_records" (user_id, expires_at) WHERE expires_at IS NOT NULL;
CREATE UNIQUE INDEX memtools_messages_by_turn ON "memtools_messages" (user_id, session_id, turn_id, key) WHERE turn_id <> '';
CREATE INDEX memtools_jobs_by_due ON "memtools_jobs" (kind, due_at) WHERE due_at < 1e300;
COMMIT;
